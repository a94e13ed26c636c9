#!/usr/bin/env bats
# Many processes, mappings, names and binaries, and what the recorder keeps of them.
# shellcheck disable=SC2154 # the helpers set variables

load ../common
load ../recording

CROWD=$PROGRAMS/crowd
((BATS_TEST_TIMEOUT > 240)) || BATS_TEST_TIMEOUT=240

# step WORDS...: see programs/kernel/crowd.c.
step() {
    echo "$*" >&"$REQUESTS"
    await_answer
}

info_of() {
    checked swtrace info --format jsonl "${2:-swtrace.nrm2}" 2>/dev/null | jq -r "$1"
}

mapping_count() {
    checked swtrace dump --major mte --format jsonl "$@" | jq -s 'map(select(.minor == 1)) | length'
}

fly() {
    start_recorder -p "$STARTED" --trigger 'span:request>50ms' --trigger-gap 0 --trigger-after 0 -o x.nrm2
}

# assert_fires NUMBER
assert_fires() {
    step slow 100
    wait_until grep -q "saved .*x\.$1\.nrm2" recorder-*.log
    assert_equal "$(swtrace stats --name request --format jsonl "x.$1.nrm2" | jq -s length)" 1
}

descriptors() {
    find "/proc/$RECORDER/fd" "/proc/$(pgrep -f "/swtrace-guard $SWTRACE_DIR/")/fd" -type l "$@" | wc -l
}

holds_nothing_in() {
    (($(descriptors -lname "$PWD/$1*") == 0))
}

@test "workers that were there before the recorder share their parent's mappings" {
    start_writer "$CROWD"
    step mappings 200
    step workers 50
    fly
    assert_fires 1
    assert_between "$(mapping_count x.1.nrm2)" 200 220
    assert_equal "$(info_of .mte_lost x.1.nrm2)" 0
}

# bats test_tags=host
@test "forks cost no mappings, however many the parent has, also once the log is compacted" {
    start_writer "$CROWD"
    step mappings 20000
    fly
    step workers 20
    # Each takes 48 bytes of a log that has 5 MB for each CPU.
    for _ in $(seq $((12 * $(nproc --all)))); do
        step renames 10000
        sleep 0.1
    done
    assert_fires 1
    assert_between "$(swtrace dump --major mte x.1.nrm2 | grep -c ' maps .*/crowd$')" 20000 20002
    assert_equal "$(info_of '[.mte_lost, .wrapped] | @text' x.1.nrm2)" '[0,true]'
}

# bats test_tags=host
@test "100,000 markers all keep their names, in every mode" {
    for mode in cont wrap norm; do
        swtrace record -q -e mark --mode $mode -- "$CROWD" <<<'names 100000'
        assert_equal "$(info_of .mte_lost)" 0
        assert_equal "$(swtrace stats --format csv | grep -c 'a_rather_long_name')" 100000
    done
}

@test "suspend, resume and get take no fork away from the unwinder" {
    start_writer "$CROWD"
    start_recorder -p "$STARTED" -e tprof
    echo busy 30 >&"$REQUESTS"
    until read -r -t 0 -u "$ANSWERS"; do
        for control in suspend resume 'get part.nrm2'; do
            # shellcheck disable=SC2086
            swtrace $control --facility "record-$RECORDER" 2>/dev/null
        done
    done
    stop_recorder
    swtrace export --format folded -o stacks 2>/dev/null
    assert_between "$(grep -c ';main;.*compute' stacks)" 1 1000
    assert_equal "$(grep ';compute' stacks | grep -v ';main;')" ''
}

@test "a facility whose drain is dead still saves whole stacks" {
    start_writer "$CROWD"
    swtrace init --pid "$STARTED"
    swtrace enable tprof
    swtrace setrate 500
    swtrace on
    kill -KILL "$(sed -n 's|^/proc/\([0-9]*\)/.*|\1|p' < <(grep -ls "$SWTRACE_DIR/default/state" /proc/[0-9]*/maps |
        while read -r maps; do grep -qx swtrace-drain "${maps%maps}comm" && echo "$maps"; done))"
    step busy 5
    swtrace get
    swtrace export --format folded -o stacks 2>/dev/null
    assert_between "$(grep -c ';main;.*compute' stacks)" 1 1000
}

@test "a program that has ended is let go of, so that its file system unmounts, and keeps its names" {
    mkdir disk
    mount -t tmpfs tmpfs disk
    cp "$PROGRAMS"/{profiled,writer-static} disk
    start_writer "$CROWD"
    start_recorder -p "$STARTED" -e user,tprof
    step run 'disk/profiled inlined 200 >/dev/null && disk/writer-static -n 100 >/dev/null'
    run ! holds_nothing_in disk
    rm disk/*
    wait_until holds_nothing_in disk
    wait_until umount disk
    stop_recorder
    assert_whole 100
    assert_equal "$(swtrace dump --major tprof --format jsonl 2>/dev/null |
        jq -sc 'map(select(.module == "profiled").symbol | startswith("profiled+")) | unique')" '[false]'
}

@test "a program whose probe has expired is recorded whole when it runs again" {
    cp "$PROGRAMS/writer-static" again
    start_writer "$CROWD"
    start_recorder -p "$STARTED" -e user
    step run './again -n 100 >/dev/null'
    wait_until holds_nothing_in again
    step run './again -n 100 >/dev/null'
    stop_recorder
    assert_whole 200
}

@test "the probes of a running program, and those that were asked for at the start, do not expire" {
    cp "$PROGRAMS/writer-static" running
    cp "$PROGRAMS/drawing" asked
    start_writer sh -c './running -w -n 100; ./asked 1; echo; exec sleep 600'
    start_recorder -p "$STARTED" -e user --function "$PWD/asked:drawImage"
    sleep 5
    write_batch
    quit_writer
    await_answer
    stop_recorder
    assert_whole 100
    assert_equal "$(swtrace stats --name drawImage --format jsonl | jq .count)" 2
}

# bats test_tags=host
@test "static programs that come and go do not use up the descriptors" {
    ulimit -n 128
    swtrace record -q -e user -- bash -c \
        "for i in {1..100}; do cp $PROGRAMS/writer-static t\$i; ./t\$i -n 10; rm t\$i; done" >/dev/null
    assert_whole 1000
}

@test "a flight recorder says at once that it may be unable to fire" {
    start_writer "$CROWD"
    fly
    step run "cp $PROGRAMS/writer-static other; SWTRACE_DIR=$PWD/elsewhere ./other -w </dev/null >/dev/null"
    wait_until grep -q 'warning: a trigger may be missed' recorder-*.log
}

# The KB of memory, the descriptors, and the KB in the folder, each at its highest so far.
measure() {
    local now
    for now in "memory $(awk '/^RssAnon/ { print $2 }' "/proc/$RECORDER/status")" \
        "descriptors $(descriptors)" "folder $(du -sk --exclude=pins "$SWTRACE_DIR" | cut -f1)"; do
        ((${now#* } <= ${PEAK[${now% *}]-0})) || PEAK[${now% *}]=${now#* }
    done
}

# bats test_tags=host
@test "a flight recorder stays level through short processes, new binaries and many workers" {
    local processes=${SOAK_PROCESSES:-20000} binaries=${SOAK_BINARIES:-200} half round
    declare -gA PEAK=()
    start_writer "$CROWD"
    step mappings 200
    fly
    step workers "${SOAK_WORKERS:-200}"
    for half in first second; do
        for round in {1..20}; do
            step run "echo short $((processes / 40)) | $CROWD >/dev/null"
            # Without a build ID, each copy is another binary.
            step run "for i in \$(seq $((binaries / 40))); do objcopy -R .note.gnu.build-id" \
                "$PROGRAMS/deployed-archive t && echo $half $round \$i >>t && ./t </dev/null && rm t; done >/dev/null"
            measure
        done
        echo "$half half: ${PEAK[*]@K}"
        [[ $half == second ]] || local memory=${PEAK[memory]} open=${PEAK[descriptors]} folder=${PEAK[folder]}
    done
    assert_between "${PEAK[memory]}" 1 $((memory * 3 / 2 + 8000))
    assert_between "${PEAK[descriptors]}" 1 $((open * 2))
    assert_between "${PEAK[folder]}" 1 $((folder * 3 / 2 + 8000))
    assert_fires 1
    refute_contains "$(cat recorder-*.log)" warning
}

# bats test_tags=host
@test "the names of a large binary take little memory, and a reader does not open it again" {
    python3 -c 'for i in range(1500): print("struct s%d {%s};" % (i, "".join("int m%d;" % j for j in range(30))))' >types.c
    cc -g -fno-eliminate-unused-debug-types -c types.c
    # shellcheck disable=SC2046
    cc -g -O1 -D_GNU_SOURCE -I"$BUILD/include" $(yes types.o | head -n 300) "$ROOT/tests/programs/kernel/crowd.c" \
        -fuse-ld=lld "$BUILD/lib/libswtrace.a" -o large
    assert_between "$(stat -c %s large)" 150000000 300000000
    /usr/bin/time -o recorder -f %M swtrace record -q -s 1M -- ./large <<<'busy 10'
    /usr/bin/time -o reader -f %M swtrace dump >listing 2>/dev/null
    grep -q 'compute.*crowd.c:' listing
    assert_between "$(<recorder)" 1 100000
    assert_between "$(<reader)" 1 50000
}

@test "programs that start while the recorder does have their own mappings" {
    start_writer sh -c 'echo; while [ ! -e stop ]; do sleep 60 & echo $! >>children; sleep 0.02; done; echo'
    start_recorder -p "$STARTED" -e tprof
    touch stop
    await_answer
    stop_recorder
    xargs kill <children
    # The last program that the trace gives each child must be its own, and not the shell.
    swtrace dump --major mte --format jsonl | jq -sr 'group_by(.pid)[] |
        select(map(select(.name == "mte/task" or (.minor == 1 and (.buffers[0].text | test("/sleep$"))))) | last | .minor == 1) |
        .[0].pid' | sort >described
    assert_equal "$(sort children | comm -23 - described)" ''
}

@test "a function's trigger fires after its binary was touched" {
    cp "$PROGRAMS/flying" touched
    LD_LIBRARY_PATH=$BUILD/lib swtrace record -e function --trigger 'span:load_table>50ms' -o x.nrm2 -- \
        sh -c '(sleep 0.5; touch touched) & exec ./touched fast=1 pause=1000 function=100'
    assert_equal "$(swtrace explain --format jsonl x.1.nrm2 | jq -r .name)" load_table
}
