#!/usr/bin/env bats
# Recording the whole machine.
# shellcheck disable=SC2154 # verify sets the counts

load ../common
load ../recording

setup() {
    in_guest || fail "this records the whole machine: run it with scripts/test guest"
    common_setup
}

@test "a recording of the machine holds a process that the recorder did not start" {
    # The recorder's own command only says that recording has begun, and keeps it going.
    background swtrace record -a -e user,sched -- sh -c 'touch begun; until [ -e ended ]; do sleep 0.1; done'
    local recorder=$!
    wait_until test -e begun
    background "${AS_NOBODY[@]}" "$EXAMPLES/hooks"
    local pid=$!
    wait "$pid"
    touch ended
    wait "$recorder"

    swtrace dump --pid "$pid" --format jsonl >hooks
    assert_equal "$(jq -cs 'map(select(.major == 119).minor)' hooks)" '[1,2,3,2,3,2,3]'
    assert_equal "$(jq -s 'map(select(.major == 18 and .minor == 1)) | length >= 3' hooks)" true
}

@test "the classic commands trace the whole machine by default" {
    swtrace init
    swtrace enable user sched tprof
    swtrace on
    as_nobody "$WRITER-static" -m
    "$WRITER" -m
    swtrace off
    swtrace get
    assert_whole 2000 threads=2 direct=1000
    assert_equal "$(swtrace info --format jsonl swtrace.nrm2 |
        jq -c '[.scope_pid, .majors.sched > 0, .majors.tprof > 0]')" '[0,true,true]'
}

@test "a program written for Performance Inspector traces the whole machine" {
    "$PROGRAMS/classic" TraceReset TraceInit:0 TraceEnable:0x77 TraceOn write:100 TraceOff \
        TraceWriteBufferToFile:swtrace.nrm2 TraceTerminate
    assert_whole 100 direct=100
    assert_equal "$(swtrace dump --major mte --pid 1 --format jsonl | jq -s 'any(.minor == 1)')" true
}

@test "a CPU that comes online during a recording loses no hook" {
    local online=/sys/devices/system/cpu/cpu1/online
    echo 0 >$online
    run swtrace record -- sh -c "echo 1 >$online; taskset -c 1 $WRITER; SWTRACE_LANE=usdt taskset -c 1 $WRITER-static"
    echo 1 >$online
    assert_equal "$status" 0
    assert_whole 2000 direct=1000
}

@test "from within a PID namespace, the machine's other processes give no arguments or paths" {
    background unshare --pid --fork --mount-proc swtrace record -a -- \
        sh -c 'touch begun; until [ -e ended ]; do sleep 0.1; done'
    local recorder=$!
    wait_until test -e begun
    mkfifo private-pipe
    sh -c '{ sleep 0.2; echo >private-pipe; } & cat private-pipe; wait'
    touch ended
    wait "$recorder"
    swtrace dump --major sched >hooks
    assert_contains "$(<hooks)" "sleep 0.1"
    assert_equal "$(grep -c private-pipe hooks || true)" 0
}
