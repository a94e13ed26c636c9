#!/usr/bin/env bats
# The machine has 72 CPUs, of which two are online at first.
# boot: GUEST_CPUS=72
# shellcheck disable=SC2154 # verify and run set variables

load ../common
load ../recording
load changes

@test "of 72 possible CPUs, those online have gaps between them and change during the recording" {
    assert_equal "$(<"$CPUS/possible")" 0-71
    set_cpus 1 2
    set_cpus 0 1
    cat >work <<END
echo 1 >$CPUS/cpu3/online
sleep 1
for cpu in 0 2 3; do
    taskset -c \$cpu $WRITER -m
    SWTRACE_LANE=usdt taskset -c \$cpu $WRITER -m
    taskset -c \$cpu $PROGRAMS/spin 100
done
echo 0 >$CPUS/cpu2/online
exit 42
END
    run -42 swtrace record -q -F 200 -s 1M -e user,sched,tprof -- sh work
    assert_equal "${lines[*]}" '1000 1000 1000 1000 1000 1000'
    assert_whole 6000 direct=3000 threads=6
    assert_equal "$(rows 'group_by(.cpu) | map([.[0].cpu, length])' --major 0x77)" '[[0,2000],[2,2000],[3,2000]]'
    assert_equal "$(rows 'map(.cpu) | unique' --major tprof)" '[0,2,3]'
    assert_nothing_attached
}

@test "buffers that fit one CPU but not all 72 are refused" {
    run -1 swtrace record -e user -s 32M -- touch ran
    assert_matches "$output" 'the buffers need [0-9]+ MB of memory'
    [[ ! -e ran ]]
    assert_nothing_attached
}
