#!/usr/bin/env bats
# Recording with CAP_BPF and CAP_PERFMON, and no more.
# shellcheck disable=SC2154 # bats and verify set variables

load ../common
load ../recording

# shellcheck disable=SC2054
CAPABLE=("${AS_NOBODY[@]}" --inh-caps=+bpf,+perfmon --ambient-caps=+bpf,+perfmon)
PARANOIA=/proc/sys/kernel/perf_event_paranoid

setup() {
    common_setup
    chown nobody .
    # Debian's kernel starts at 3, which overrules CAP_PERFMON.
    ! in_guest || echo 2 >$PARANOIA
}

teardown() {
    ! in_guest || echo 3 >$PARANOIA
    common_teardown
}

@test "a command's markers, kernel events and ticks are all recorded" {
    # shellcheck disable=SC2016
    run -0 "${CAPABLE[@]}" swtrace record -e user,sched,tprof,syscall/clock_nanosleep -- \
        sh -c '"$0" -n 50 -z 100; timeout 0.3 sh -c "while :; do :; done"; true' "$WRITER"
    refute_contains "$output" without
    assert_whole 50 direct=50
    assert_equal "$(swtrace dump --format jsonl --major syscall | grep -c clock_nanosleep)" 100
    assert_between "$(swtrace dump --format jsonl --major sched | wc -l)" 50 100000
    assert_between "$(swtrace dump --format jsonl --major tprof | wc -l)" 1 100000
    assert_no_facility

    in_guest || return 0
    echo 3 >$PARANOIA
    run -0 "${CAPABLE[@]}" swtrace record -- "$WRITER" -n 50
    assert_contains "$output" 'without tprof, sched; for those, set kernel.perf_event_paranoid to 2'
    assert_whole 50
}

@test "a running process's markers take the trap, or the recorder names what this kernel wants" {
    start_writer "${AS_NOBODY[@]}" "$WRITER" -w
    background "${CAPABLE[@]}" swtrace record -e user,sched -p "$STARTED" 2>log
    local recorder=$!
    wait_until grep -q 'Ctrl-C stops' log
    write_batch
    stop_recorder $recorder
    if grep -q 'without markers, whose probe needs CAP_SYS_ADMIN on this kernel' log; then
        printf '%s\n' "$(uname -r)" 6.6 | sort --version-sort --check
    else
        assert_whole 1000 direct=0
    fi
    assert_between "$(swtrace dump --format jsonl --major sched | wc -l)" 1 100000
}
