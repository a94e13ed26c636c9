#!/usr/bin/env bats
# The classic commands' settings, reports and refusals.
# shellcheck disable=SC2016,SC2154 # other shells expand these variables; verify sets the counts

load ../common
load ../recording

init() {
    background sleep 600
    swtrace init --pid $! "$@"
}

@test "init takes Performance Inspector's options and units, and info repeats them" {
    init -s 2 -t WRAP -f window.nrm2 -sm 1 -ss 128 -anon 0
    swtrace setrate 250
    run -0 swtrace info
    assert_matches "$output" 'tracing +off; turned on 0 times.mode +wrap.file +window.nrm2'
    assert_matches "$output" 'major codes +none'
    assert_matches "$output" '2,097,152 bytes a lane .* in sections of 131,072.MTE buffers +1,048,576'
    assert_contains "$output" '250 ticks a second'
    assert_matches "$output" 'in nanoseconds of CLOCK_MONOTONIC; the CPU runs [0-9,]+ cycles per second'
}

@test "major codes go by number or name, and maj lists them" {
    init
    swtrace enable 119 0x78 SCHED
    assert_equal "$(swtrace maj | xargs)" '0x12 sched 0x77-0x78'
    swtrace disable 0x77,sched
    swtrace enable 255
    assert_equal "$(swtrace maj | xargs)" '0x10 tprof 0x78'
    swtrace enable
    assert_matches "$(swtrace maj | xargs)" 'tprof.*sched.*0x32-0xA7 0xA9-0xAF .*0xB1-0xFE'
    swtrace disable
    assert_equal "$(checked swtrace maj)" ''
    run -2 swtrace enable 0x77 256
    assert_contains "$output" "'256' is no major code"
    assert_equal "$(checked swtrace maj)" ''
}

@test "setrate changes the ticks while tracing, in a child of the scope" {
    mkfifo go spun
    background sh -c 'while read -r _ <go; do "$0" 100; echo >spun; done' "$PROGRAMS/spin"
    swtrace init --pid $!
    swtrace enable tprof sched
    swtrace on
    swtrace setrate 2000
    echo >go
    read -r _ <spun
    swtrace get
    assert_between "$(swtrace dump --major tprof --format jsonl | wc -l)" 100 700
    assert_contains "$(swtrace dump --major sched)" spin
}

@test "a static program that starts after init loses nothing, and --group admits its user" {
    mkfifo go
    background sh -c 'read -r _ <go; exec "$@"' sh "${AS_NOBODY[@]}" "$WRITER-static" -m
    local pid=$!
    swtrace init --pid $pid --group 65534
    swtrace enable user
    swtrace on
    echo >go
    wait $pid
    run -1 as_nobody swtrace off
    assert_contains "$output" 'only its owner controls it'
    swtrace get - >swtrace.nrm2
    assert_whole 1000 direct=1000
}

@test "off detaches from the application, and free ends the drain" {
    start_writer "$WRITER" -w
    swtrace init --pid "$STARTED"
    swtrace enable user
    writer_is_idle
    swtrace on
    writer_is_active
    swtrace off
    wait_until writer_is_idle
    pgrep -f "^swtrace init --pid $STARTED\$"
    swtrace free
    drain_has_ended() { ! pgrep -f "^swtrace init --pid $STARTED\$"; }
    wait_until drain_has_ended
}

@test "a second init leaves the first facility as it is" {
    init -t wrap
    run -1 swtrace init --pid $$
    assert_contains "$output" 'exists already'
    assert_matches "$(swtrace info)" 'mode +wrap'
}

# bats test_tags=host
@test "each command says when there is no facility" {
    local command
    for command in enable disable maj on off suspend resume discard get free 'setrate 5'; do
        # shellcheck disable=SC2086 # several words
        run -1 swtrace $command
        assert_contains "$output" "there is no facility 'default' in $SWTRACE_DIR"
    done
    run -0 swtrace info
    assert_contains "$output" "'swtrace init' makes one"
}

@test "bad settings are named and change nothing" {
    run -1 swtrace init --pid 2147483647
    assert_contains "$output" 'there is no process'
    run -1 swtrace init --pid $$ --facility ../up
    assert_contains "$output" 'cannot name a facility'
    run -2 swtrace init --pid $$ -s 0
    run -2 swtrace init --pid $$ -t ring
    init -t cont -f absent/trace
    run -1 swtrace on
    assert_matches "$output" 'cannot write .*absent/trace'
    run -1 swtrace suspend
    assert_contains "$output" 'tracing is off'
    run -1 swtrace setrate 4000000000
    assert_contains "$output" kernel.perf_event_max_sample_rate
    assert_matches "$(swtrace info)" 'tracing +off.*100 ticks a second'
}

@test "a get that fails loses neither the hooks nor an earlier file" {
    mkdir disk
    mount -t tmpfs -o size=64K tmpfs disk
    echo earlier >disk/trace
    start_writer "$WRITER" -w -n 10000
    local mode
    for mode in norm wrap cont; do
        swtrace init --pid "$STARTED" -t $mode -f own.nrm2
        swtrace enable user
        swtrace on
        write_batch
        run -1 swtrace get disk/trace
        assert_contains "$output" 'No space left'
        assert_equal "$(<disk/trace)" earlier
        swtrace get
        assert_whole 10000
        swtrace free
        rm -f disk/trace.partial*
    done
}

@test "names and mappings that find no room are counted" {
    mkfifo go ended
    background sh -c 'while read -r _ <go; do seq 100 | xargs -n 1 true; echo >ended; done'
    swtrace init --pid $! -sm 1K
    swtrace on
    overflows() {
        echo >go
        read -r _ <ended
        [[ $(swtrace get 2>&1) == *'MTE hooks were lost'* ]]
    }
    wait_until overflows
    assert_equal "$(swtrace info --format jsonl swtrace.nrm2 | jq '.mte_lost > 0')" true
}

@test "a wrapped trace keeps the names and mappings of the living alone" {
    mkfifo go
    background sh -c 'read -r _ <go; "$1" 1; exec "$0" -n 50000' "$WRITER" "$PROGRAMS/spin"
    local pid=$!
    swtrace init --pid $pid -t wrap -s 80K
    swtrace enable user
    swtrace on
    echo >go
    wait $pid
    swtrace get
    verify swtrace.nrm2
    assert_counts wrapped=1 last=49999
    run -0 swtrace dump --major mte
    assert_contains "$output" "$WRITER"
    refute_contains "$output" spin
}

@test "-anon 0 leaves out the mappings that have no file" {
    background "$PROGRAMS/anonymous_code"
    local pid=$! anon
    wait_until grep -q '^State:.T' /proc/$pid/status
    for anon in 0 1; do
        swtrace init --pid $pid -anon $anon
        swtrace get
        swtrace free
        assert_equal "$(swtrace dump --major mte --format jsonl |
            jq -s 'map(select(.minor == 1 and .buffers[0].text == "")) | length')" $anon
    done
}

@test "get leaves cont's own file growing, and delivers each hook once elsewhere" {
    start_writer "$WRITER" -w
    swtrace init --pid "$STARTED" -t cont
    swtrace enable user
    swtrace on
    write_batch
    swtrace get
    assert_whole 1000
    write_batch
    swtrace off
    assert_whole 2000
    swtrace get first.nrm2
    [[ -s first.nrm2 && ! -e swtrace.nrm2 ]]
    run -1 swtrace get second.nrm2
    assert_contains "$output" 'has recorded nothing since its last file'
}

@test "free keeps a facility whose continuous file cannot be completed" {
    mkdir disk
    mount -t tmpfs -o size=128K tmpfs disk
    start_writer "$WRITER" -w -n 20000
    swtrace init --pid "$STARTED" -t cont -f disk/trace
    swtrace enable user
    swtrace on
    write_batch
    run -1 swtrace free
    assert_matches "$output" 'No space left.*the facility is kept'
    run -1 swtrace get rest.nrm2
    assert_matches "$output" 'the rest is in rest.nrm2'
    verify disk/trace
    local written_first=$kept
    verify rest.nrm2
    assert_counts kept=$((20000 - written_first)) lost=0
    swtrace free
    assert_no_facility
}

@test "a free that is killed half way is finished by the next" {
    local file
    for file in state mte; do
        swtrace init --pid $$ -s 1
        run -137 strace -o /dev/null -P "$SWTRACE_DIR/default/$file" -e inject=unlink:signal=KILL swtrace free
        swtrace free
        assert_equal "$(ls "$SWTRACE_DIR")" ""
    done
}
