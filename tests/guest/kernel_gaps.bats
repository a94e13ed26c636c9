#!/usr/bin/env bats
# The kernel skips ticks and dispatches under a recording, or only seems to.
# shellcheck disable=SC2154 # changes.bash sets CPUS

load ../common
load changes

LIMIT=/proc/sys/kernel/perf_event_max_sample_rate

teardown() {
    common_teardown
    in_guest || return 0
    set_cpus 1 1
    echo 100000 >$LIMIT
}

info_of() {
    checked swtrace info --format jsonl swtrace.nrm2 2>/dev/null | jq "$1"
}

@test "the ticks that were taken and those that were throttled add up to the CPU time" {
    run -0 swtrace record -e tprof -F 1000 -- sh -c "echo 250 >$LIMIT; exec $PROGRAMS/spin 2000"
    assert_contains "$output" 'warning: the kernel skipped'
    assert_between "$(info_of .skipped_ticks)" 500 2000
    assert_between "$(info_of '.majors.tprof + .skipped_ticks')" 1800 2100
    assert_equal "$(rows 'map(.values[3] // 0) | add' --major tprof)" "$(info_of .skipped_ticks)"
}

@test "dispatches that do not reach the recorder are counted, until the hooks are discarded" {
    local pins=$SWTRACE_DIR/default/pins
    swtrace init -s 1
    swtrace enable sched
    swtrace on
    rm "$pins/link-sched_dispatch"
    taskset -c 1 "$PROGRAMS/blind_spot" "$pins/program-sched_dispatch" 10
    swtrace off
    swtrace get
    assert_between "$(info_of .unseen_dispatches)" 1 1000
    swtrace discard
    swtrace on
    swtrace off
    swtrace get
    assert_equal "$(info_of .unseen_dispatches)" 0
}

@test "suspending, a second start and a CPU that goes and comes count as nothing skipped" {
    background "$PROGRAMS/spin" 200000
    swtrace init -s 2
    swtrace enable sched tprof
    swtrace on
    swtrace suspend
    sleep 1
    swtrace resume
    set_cpus 0 1
    set_cpus 1 1
    swtrace off
    sleep 1
    swtrace on
    sleep 0.2
    swtrace off
    swtrace get
    assert_between "$(info_of .majors.sched)" 10 100000
    assert_equal "$(info_of .unseen_dispatches)" 0
    # Each pause is 100 ticks. A CPU that has just come really lacks its timer for a moment.
    assert_between "$(info_of .skipped_ticks)" 0 80
}
