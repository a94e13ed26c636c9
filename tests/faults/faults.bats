#!/usr/bin/env bats
# Bad hooks, killed processes, full disks and missing prerequisites.
# shellcheck disable=SC2016,SC2154 # other shells expand these variables; verify sets the counts

load ../common
load ../recording

# with_mount 'ARGUMENTS' COMMAND...: runs it with a mount that nobody else sees.
with_mount() {
    unshare --mount sh -c "mount $1"' && exec "$@"' sh "${@:2}"
}

small_disk() {
    mkdir disk
    mount -t tmpfs -o size=1M tmpfs disk
}

has_hooks() {
    [[ $("$PROGRAMS/verify" "$1" 2>&1) == "kept=$2 "* ]]
}

# bats test_tags=host
@test "bad hooks return an error, also when nobody records" {
    "$PROGRAMS/refused"
}

@test "bad hooks are counted as refused, and record says why" {
    local lane
    for lane in direct usdt; do
        run -0 swtrace record --lane $lane -- "$PROGRAMS/refused"
        assert_contains "$output" '6 hooks were refused (the latest with major code 0x12): a reserved major'
        assert_matches "$output" '2 hooks were refused [^:]*: a count of values'
        assert_matches "$output" '1 hook was refused [^:]*: a count of buffers'
        assert_matches "$output" '2 hooks were refused [^:]*: a buffer length'
        assert_matches "$output" '1 hook was refused [^:]*: a null buffer'
        assert_matches "$output" '1 hook was refused [^:]*: an address hook'
        assert_equal "$(swtrace info --format jsonl swtrace.nrm2 | jq -c '[.refused, .lost]')" '[13,0]'
        assert_equal "$(swtrace dump --major user --format jsonl | jq -cs 'map(.major)')" '[50,254]'
    done
}

@test "after kill -9 of the application every hook is in the file" {
    local lane mode
    for lane in direct usdt; do
        for mode in norm wrap cont; do
            run -137 swtrace record --lane $lane -t $mode -- "$WRITER" -t 4 -m -k
            assert_whole 4000
        done
    done
}

@test "after kill -9 of the recorder the application runs on, and get saves the rest" {
    start_writer swtrace record -- "$WRITER" -w -m
    end_at_teardown "$(pgrep -P "$STARTED")"
    write_batch
    wait_until has_hooks swtrace.nrm2 1000
    swtrace get --facility "record-$STARTED" alive.nrm2
    verify alive.nrm2
    assert_counts late=0
    kill -STOP "$STARTED"
    write_batch
    kill -KILL "$STARTED"
    await_status "$STARTED" 137

    run -3 swtrace dump --major 0x77
    assert_contains "$output" 'is incomplete; what is intact was read'
    assert_contains "$(swtrace info)" "record-$STARTED: left behind by a recorder that died"
    run -0 swtrace get --facility "record-$STARTED" rest.nrm2
    assert_contains "$output" 'some hooks of the time since the recorder died are missing'
    verify rest.nrm2
    assert_counts kept=1000 first=1000 lost=0 gaps=0 complete=1 late=1

    write_batch
    swtrace get --facility "record-$STARTED" rest.nrm2
    has_hooks rest.nrm2 2000
    swtrace free --facility "record-$STARTED"
    assert_no_facility
    write_batch
    assert_equal "$WRITTEN" 4000
    writer_is_idle
}

@test "a killed recorder leaves no probe attached" {
    start_writer swtrace record --lane usdt -- "$WRITER" -w
    end_at_teardown "$(pgrep -P "$STARTED")"
    writer_is_active
    link_is_gone() { ! PATH=$PATH:/usr/sbin bpftool link show id "$1"; }
    local links link
    links=$(awk '$1 == "link_id:" { print $2 }' "/proc/$STARTED"/fdinfo/*)
    (($(wc -w <<<"$links") >= 4))
    run -1 link_is_gone "${links##*[!0-9]}"
    kill -KILL "$STARTED"
    await_status "$STARTED" 137

    wait_until writer_is_idle
    for link in $links; do
        wait_until link_is_gone "$link"
    done
}

@test "markers that the recorder reaches late are flagged" {
    # Finding no facility, the program does not wait for the recorder, which is stopped meanwhile.
    start_writer swtrace record -- sh -c 'kill -STOP $PPID; SWTRACE_DIR=absent exec "$0" -w' "$WRITER-static"
    write_batch
    kill -CONT "$STARTED"
    wait_until writer_is_active
    write_batch
    quit_writer
    wait "$STARTED"
    verify swtrace.nrm2
    assert_counts kept=1000 first=1000 late=1
    assert_matches "$(<errors)" 'writer-static in process [0-9]+ were attached late'
}

@test "a full disk is named, the command finishes, and what was written can be read" {
    small_disk
    run -1 --separate-stderr swtrace record -o disk/trace -- "$WRITER" -n 200000
    assert_equal "$output" 200000
    assert_matches "$stderr" 'cannot write .*disk/trace: No space left on device; the [0-9,]+ hooks written so far'
    verify disk/trace
    assert_counts complete=0 first=0
    ((kept > 10000))
    assert_no_facility
}

@test "a failed recording never destroys an earlier file of its name" {
    small_disk
    cd disk
    swtrace record -- "$WRITER" -n 7
    cp swtrace.nrm2 ../earlier

    run -127 swtrace record -- ./absent
    assert_contains "$output" 'cannot run ./absent: No such file'
    run -126 swtrace record -- ../earlier
    run -1 swtrace record -p 2147483647
    assert_contains "$output" 'there is no process 2147483647'
    assert_equal "$(ls)" swtrace.nrm2
    run -137 swtrace record -- sh -c 'kill -9 $PPID'
    run -1 swtrace record -- "$WRITER" -n 200000
    assert_contains "$output" 'swtrace.nrm2.partial1: No space left'
    cmp swtrace.nrm2 ../earlier

    rm swtrace.nrm2.partial{,1}
    swtrace record -- "$WRITER" -n 8
    assert_whole 8
    assert_equal "$(ls)" swtrace.nrm2
}

@test "an output that cannot be written stops the command from starting" {
    run -1 swtrace record -o absent/trace -- touch ran
    assert_matches "$output" 'cannot write .*absent/trace: No such file'
    run -1 swtrace record -o . -- touch ran
    assert_contains "$output" 'Is a directory'
    [[ ! -e ran ]]
    assert_no_facility
}

@test "a closed pipe ends the recording, not the command" {
    swtrace record -o - -- "$WRITER" -n 200000 2>errors | head -c 4 >magic
    assert_equal "${PIPESTATUS[0]} $(<magic)" '1 NRM2'
    assert_contains "$(<errors)" 'cannot write standard output: Broken pipe'
    assert_contains "$(<errors)" 200000
    assert_no_facility
}

@test "with standard error closed, warnings do not land in the trace" {
    swtrace record -- "$PROGRAMS/refused" 2>&-
    assert_whole 0
}

@test "a missing capability is named, with the remedy" {
    local without=(setpriv '--bounding-set=-sys_admin,-bpf' --inh-caps=-all)
    run -1 "${without[@]}" swtrace init --pid $$
    assert_matches "$output" 'needs CAP_BPF, CAP_SYS_ADMIN.*from the host'
    run -1 as_nobody swtrace init --pid $$
    assert_matches "$output" 'CAP_SYS_ADMIN.*sudo'
}

@test "missing BTF is named, with the remedy" {
    run -1 with_mount '-t tmpfs tmpfs /sys/kernel/btf' swtrace record -- true
    assert_matches "$output" 'no BTF at /sys/kernel/btf/vmlinux.*CONFIG_DEBUG_INFO_BTF'
    run -1 with_mount '-t tmpfs tmpfs /sys/kernel/btf' swtrace doctor
    assert_matches "$output" 'FAIL +BTF'
}

@test "missing memory is named, with the remedy" {
    printf 'MemTotal: 40960 kB\nMemAvailable: 20480 kB\n' >meminfo
    run -1 with_mount '--bind meminfo /proc/meminfo' swtrace record -s 32M -- true
    assert_matches "$output" 'need [0-9]+ MB of memory and 20 MB are available; choose smaller ones with -s'
    run -1 swtrace record -s 5G -- true
    assert_contains "$output" 'at most 4096 MB'
}

@test "doctor tries each source, and leaves nothing behind" {
    run -0 swtrace doctor
    assert_matches "$output" 'ok +application hooks.*ok +sched.*ok +tprof.*Recording works'
    assert_no_facility
    run -0 env GLIBC_TUNABLES=glibc.pthread.rseq=0 swtrace doctor
    assert_matches "$output" 'note +direct lane'
}
