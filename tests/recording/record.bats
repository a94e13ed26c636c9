#!/usr/bin/env bats
# `swtrace record`: its options, its ways of ending, and who it runs as.
# shellcheck disable=SC2016,SC2154 # other shells and jq expand these; verify sets the counts

load ../common
load ../recording

majors() {
    swtrace info --format jsonl swtrace.nrm2 | jq -r '.majors | keys - ["fact", "mte"] | join(" ")'
}

@test "record exits as its command does, and says what to try next" {
    run -7 --separate-stderr swtrace record -o 'my trace' -- sh -c '"$0"; exit 7' "$WRITER"
    assert_equal "$output" 1000
    assert_matches "$stderr" "^swtrace: recorded [0-9,]+ hooks .* to my trace, 0 lost"
    assert_matches "$stderr" "next, try: swtrace [a-z]+ 'my trace'"
    assert_contains "$stderr" "recorded $(swtrace info 'my trace' | awk '$1 == "hooks" { print $2 }') hooks"
    assert_no_facility
}

@test "-e records only the codes that it names" {
    swtrace record -e 0x77 -- "$WRITER" -n 10 -z 1000
    assert_equal "$(majors)" 0x77
    swtrace record -e sched,120 -- "$WRITER" -n 10 -z 1000
    assert_equal "$(majors)" sched
}

@test "-F sets the rate of ticks" {
    local rate ticks=()
    for rate in 100 2000; do
        swtrace record -e tprof -F $rate -- "$PROGRAMS/spin" 200
        ticks+=("$(swtrace dump --major tprof --format jsonl | wc -l)")
    done
    # The timer samples whichever process it finds on the CPU, so the counts are only statistical.
    assert_between "${ticks[0]}" 3 100
    assert_between "${ticks[1]}" 200 1200
}

@test "--section-size bounds each write" {
    local size sections=()
    for size in 40K 1M; do
        swtrace record -e user --section-size $size -- "$WRITER" -n 100000
        assert_whole 100000
        sections+=("$(swtrace info --format jsonl swtrace.nrm2 | jq .sections)")
    done
    ((sections[0] >= 3200000 / 40960 && sections[1] < sections[0] / 2))
}

@test "-o - writes the trace alone to standard output" {
    checked swtrace record -o - -- "$WRITER" -m 2>errors | cat >swtrace.nrm2
    assert_whole 1000
    assert_equal "$(head -n 1 errors)" 1000
}

@test "tasks, names and mappings are recorded, both old and new" {
    mkfifo go
    background sh -c 'read -r _ <go; "$0" -t 2; :' "$WRITER"
    local shell=$!
    wait_until grep -qx sh "/proc/$shell/comm"
    start_recorder -p "$shell"
    echo >go
    wait "$RECORDER"

    assert_whole 2000 threads=2
    swtrace dump --major mte --format jsonl >hooks
    mte() { jq -rs --argjson shell "$shell" "$1" hooks; }
    assert_equal "$(mte 'map(select(.minor == 52 and .pid == $shell))[0].buffers[0].text')" sh
    assert_contains "$(mte '.[] | select(.minor == 1 and .pid == $shell).buffers[0].text')" /libc.so.6
    local child
    child=$(mte '.[] | select(.minor == 99 and .values[1] == $shell).pid')
    assert_equal "$(mte "map(select(.pid == $child and .minor == 52))[-1].buffers[0].text")" writer
    assert_contains "$(mte ".[] | select(.pid == $child and .minor == 1).buffers[0].text")" "$WRITER"
    assert_equal "$(mte "map(select(.pid == $child and .minor == 99)) | length")" 2
    assert_equal "$(mte "map(select(.pid == $child and .minor == 119)) | length")" 2
}

@test "a wake-up from outside the scope shows only the waker's ID and name" {
    start_writer "$WRITER" -w -n 1
    start_recorder -p "$STARTED"
    wait_until grep -q '^State:.S' "/proc/$STARTED/status"
    local waker=$BASHPID
    write_batch
    stop_recorder
    swtrace dump --pid "$waker" --format jsonl >hooks
    assert_equal "$(jq -cs 'map(select(.major == 18 and .minor == 2).values[0]) | unique' hooks)" "[$STARTED]"
    assert_equal "$(jq -cs 'map(select(.major != 18) | [.major, .minor]) | unique' hooks)" '[[25,52]]'
}

@test "after -d the file is complete and the command runs on, unrecorded" {
    start_writer swtrace record -d 200ms -- "$WRITER" -w
    wait_until grep -q 'runs on unrecorded' errors
    assert_no_facility
    write_batch
    writer_is_idle
    assert_whole 0
    assert_between "$(swtrace info --format jsonl swtrace.nrm2 | jq .duration_ns)" 200000000 20000000000
    quit_writer
    await_status "$STARTED" 0
}

@test "SIGTERM reaches the command and completes the file" {
    start_writer swtrace record -- "$WRITER" -w
    write_batch
    kill -TERM "$STARTED"
    await_status "$STARTED" 143
    assert_whole 1000
    assert_no_facility
}

@test "a command that ignores the signal is left running, with the file complete" {
    start_writer swtrace record -- env --ignore-signal=TERM "$WRITER" -w
    end_at_teardown "$(pgrep -P "$STARTED")"
    write_batch
    kill -TERM "$STARTED"
    await_status "$STARTED" 143
    assert_contains "$(<errors)" 'is still running, as process'
    write_batch
    assert_whole 1000
}

@test "a terminal shows a live line, and Ctrl-C there completes the file" {
    mkfifo keys
    local keys
    exec {keys}<>keys
    env --default-signal=INT SHELL=/bin/sh \
        script -qefc "exec swtrace record -- $WRITER -n 100000 -z 1000" screen <keys >/dev/null 3>&- &
    local terminal=$!
    end_at_teardown $terminal
    wait_until grep -qsE 'swtrace: [0-9.]+ s, [0-9,]{3,} hooks \([0-9.]+ KB\), 0 lost' screen
    printf '\3' >&"$keys"
    await_status $terminal 130

    assert_contains "$(<screen)" 'swtrace: recorded'
    verify swtrace.nrm2
    assert_counts complete=1 lost=0 gaps=0 first=0
    ((kept > 0))
}

@test "under sudo the command is the user's, gets the direct lane and owns the file" {
    run -0 --separate-stderr env SUDO_UID=65534 SUDO_GID=65534 \
        swtrace record -- sh -c 'id -u; id -G; "$0"' "$WRITER-static"
    assert_equal "${lines[*]}" '65534 65534 1000'
    assert_equal "$(stat -c %u:%g swtrace.nrm2)" 65534:65534
    assert_whole 1000 direct=1000
}

@test "another user's program takes the trap, unless --group lets it in" {
    swtrace record -- "${AS_NOBODY[@]}" "$WRITER"
    assert_whole 1000 direct=0
    swtrace record --group 65534 -- "${AS_NOBODY[@]}" "$WRITER"
    assert_whole 1000 direct=1000
}

@test "a recording can be suspended and resumed from outside" {
    start_writer swtrace record -- "$WRITER" -w
    export SWTRACE_FACILITY=record-$STARTED
    swtrace suspend
    write_batch
    swtrace resume
    write_batch
    run -1 swtrace off
    assert_contains "$output" "belongs to 'swtrace record'"
    quit_writer
    wait "$STARTED"
    assert_whole 1000 first=1000
}

@test "freeing its facility ends a recording, with the file complete" {
    start_writer "$WRITER" -w
    start_recorder -p "$STARTED"
    write_batch
    swtrace free --facility "record-$RECORDER"
    await_status "$RECORDER" 0
    assert_whole 1000
}

# bats test_tags=host
@test "wrong usage is named, and starts nothing" {
    local arguments message
    while IFS='|' read -r arguments message; do
        # shellcheck disable=SC2086 # several words
        run -2 swtrace record $arguments
        assert_contains "$output" "$message"
    done <<'END'
|say what to record
-e shed touch ran|'shed'
-e 256 touch ran|'256'
-t ring touch ran|-t takes norm, wrap or cont
-s 8X touch ran|-s takes a size
-s 0 touch ran|-s must be above 0
-d soon touch ran|-d takes a time
-F 0 touch ran|-F takes a whole number
--lane fast touch ran|--lane takes
--group no-such-group touch ran|there is no group
-p x|-p takes a whole number
-o|-o needs a value
END
    assert_equal "$(ls)" ""
}
