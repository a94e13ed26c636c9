#!/usr/bin/env bats
# CPUs, the clock and memory change under a recording.
# shellcheck disable=SC2154 # verify and run set variables

load ../common
load ../recording
load changes

GROUPS_ROOT=/sys/fs/cgroup

teardown() {
    ! in_guest || set_cpus 1 1
    common_teardown
}

# limit_memory BYTES: sets LIMITED, a prefix that runs a command in a new cgroup, GROUP.
limit_memory() {
    mountpoint -q $GROUPS_ROOT || mount -t cgroup2 none $GROUPS_ROOT
    echo +memory >$GROUPS_ROOT/cgroup.subtree_control
    GROUP=$(mktemp -d -p $GROUPS_ROOT)
    echo "$1" >"$GROUP/memory.max"
    # shellcheck disable=SC2016 # for that shell
    LIMITED=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$GROUP")
}

@test "writers on both lanes lose nothing uncounted while their CPU goes and comes" {
    cat >work <<END
$WRITER -t 2 -m -n 1500 -z 200 >direct & direct=\$!
SWTRACE_LANE=usdt $WRITER -t 2 -m -n 1500 -z 200 >trapped & trapped=\$!
while echo 0 >$CPUS/cpu1/online; echo 1 >$CPUS/cpu1/online; [ ! -s direct ] || [ ! -s trapped ]; do :; done
wait \$direct && wait \$trapped && cat direct trapped && exit 42
END
    run -42 swtrace record -q -e user -- sh work
    assert_equal "$output" $'3000\n3000'
    assert_all_counted 6000
    assert_counts threads=4
    assert_nothing_attached
}

@test "a CPU that returns while the recorder is not looking gets ticks, counters and mappings" {
    cp "$PROGRAMS/profiled" newcomer
    cat >work <<END
kill -STOP \$PPID
echo 0 >$CPUS/cpu1/online; echo 1 >$CPUS/cpu1/online
kill -CONT \$PPID
sleep 1
taskset -c 1 $WRITER -n 10
taskset -c 1 ./newcomer inlined 400
taskset -c 1 $PROGRAMS/kernel_work faults
END
    run -0 swtrace record -q -F 200 -e user,tprof --metrics page-faults --metrics-on 0x77 -- sh work
    assert_equal "$output" 10
    assert_between "$(rows 'map(select(.cpu == 1 and .module == "newcomer")) | length' --major tprof)" 10 1000
    assert_equal "$(rows '.[10:] | map(.metrics["page-faults"]) | .[3] - .[2]' --major 0x77)" 1000
    assert_nothing_attached
}

@test "a facility's drain gives a timer to a CPU that comes online" {
    set_cpus 0 1
    swtrace init -s 1
    swtrace enable tprof
    swtrace on
    set_cpus 1 1
    wait_until test -e "$SWTRACE_DIR/default/pins/link-tprof_tick-1-timer"
    taskset -c 1 "$PROGRAMS/spin" 300
    swtrace off
    swtrace get
    swtrace free
    assert_between "$(rows 'map(select(.cpu == 1 and .thread == "spin")) | length' --major tprof)" 5 1000
    assert_nothing_attached
}

@test "programs that start while the clock is stepped either way keep every hook" {
    # Each copy has a marker library of its own, and must wait for the drain to attach to it.
    for copy in forward back; do
        cp "$WRITER-static" $copy
    done
    run -42 swtrace record -q -e user -- sh -c \
        "$PROGRAMS/step_clock 3600 ./forward -m && $PROGRAMS/step_clock -3600 ./back -m && exit 42"
    assert_equal "$output" $'1000\n1000'
    assert_whole 2000 direct=2000
    # No step shows in the trace's times.
    assert_between "$(rows '(.[-1].ts - .[0].ts) / 1e9 | floor' --major 0x77)" 0 "$BATS_TEST_TIMEOUT"
    assert_nothing_attached
}

@test "buffers beyond a cgroup's limit are refused, and nothing in it is killed" {
    limit_memory 48M
    start_writer "${LIMITED[@]}" "$WRITER" -w
    run -1 "${LIMITED[@]}" swtrace record -e user -s 64M -- touch ran
    assert_matches "$output" 'memory.*choose smaller ones with -s'
    [[ ! -e ran ]]
    write_batch
    assert_equal "$WRITTEN" 1000
    quit_writer
    await_status "$STARTED" 0
    assert_contains "$(<"$GROUP/memory.events")" 'oom_kill 0'
    assert_nothing_attached
}

@test "a recording in a cgroup whose memory is full counts every hook" {
    limit_memory 40M
    # The filler's pages are clean at once. Linux 6.12 may kill instead of waiting for dirty ones.
    run -0 --separate-stderr "${LIMITED[@]}" swtrace record -q -t cont -e user -s 1M -- \
        sh -c "dd if=/dev/zero of=filler bs=1M count=40 oflag=dsync status=none && $WRITER -t 2 -n 50000"
    assert_equal "$output" 100000
    assert_all_counted 100000
    # The limit was reached, and reclaiming was enough.
    assert_matches "$(<"$GROUP/memory.events")" $'\nmax [1-9].*oom_kill 0'
    assert_nothing_attached
}
