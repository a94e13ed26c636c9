# The time that tracing adds to a system call and to a context switch.
# shellcheck shell=bash
count=1000 rounds=300
tracefs=/sys/kernel/tracing
# The mount is private to the benchmark. perf needs it too, for the events' formats.
mountpoint -q $tracefs || mount -t tracefs tracefs $tracefs || tracefs=

# at_least WHAT ACTUAL LEAST
at_least() {
    (($2 >= $3)) || expect "$@"
}

# with_swtrace LOOP CLASS HOOK: the cost of a turn, each of which must leave that hook.
with_swtrace() {
    quietly swtrace record -e "$2" -s 64M -- "$PROGRAMS/kernel" "$1" $count $rounds
    at_least swtrace "$(swtrace dump --name "$3" | grep -c " $3 ")" $((count * rounds * 99 / 100))
}

# with_ftrace LOOP EVENT...: in an instance of our own, which sees only the loop's process.
with_ftrace() (
    [[ $tracefs ]] || exit 0
    instance=$tracefs/instances/swtrace-bench-$BASHPID
    mkdir "$instance"
    trap 'rmdir "$instance"' EXIT
    echo 65536 >"$instance/buffer_size_kb"
    echo 1 >"$instance/options/event-fork"
    (
        echo "$BASHPID" >"$instance/set_event_pid"
        echo "${@:2}" >"$instance/set_event"
        exec "$PROGRAMS/kernel" "$1" $count $rounds
    )
    : >"$instance/set_event"
    at_least ftrace "$(awk '/^entries:/ { sum += $2 } END { print sum }' "$instance"/per_cpu/*/stats)" \
        $((2 * count * rounds * 99 / 100))
)

# less_bare VARIABLE...: leaves in each what tracing added.
less_bare() {
    local -n cost
    for cost in "$@"; do
        [[ $cost ]] || continue
        cost=$(calculate "$cost - $bare")
        [[ $cost != -* ]] || { echo "a traced loop beat the bare one: the machine is too busy" >&2 && false; }
    done
}

# in_turns LOOP CLASS HOOK FTRACE_EVENT...: sets bare, ours and ftrace, which meet the same weather.
in_turns() {
    rm -f bare ours ftrace
    for _ in {1..7}; do
        "$PROGRAMS/kernel" "$1" $count $rounds >>bare
        with_swtrace "${@:1:3}" >>ours
        with_ftrace "$1" "${@:4}" >>ftrace
    done
    bare=$(best_of 1 cat bare) ours=$(best_of 1 cat ours) ftrace=$(best_of 1 cat ftrace)
}

in_turns call syscall syscall/getppid/exit raw_syscalls:sys_enter raw_syscalls:sys_exit
perf=
if have perf && [[ $tracefs ]]; then
    perf=$(quietly perf record -o perf.data --no-buildid --mmap-pages 64M \
        -e raw_syscalls:sys_enter,raw_syscalls:sys_exit -- "$PROGRAMS/kernel" call $count $rounds)
    at_least perf "$(quietly perf report -i perf.data --stats | awk '/SAMPLE events/ { sum = sum ? sum : $3 } END { print sum }')" \
        $((2 * count * rounds * 99 / 100))
fi
less_bare ours ftrace perf
row "added to a system call" "$ours" ftrace "$ftrace" ns at-most 0.6
row "added to a system call" "$ours" perf "$perf" ns at-most 0.3

in_turns switch sched sched/dispatch sched:sched_switch sched:sched_waking
less_bare ours ftrace
row "added to a context switch" "$ours" ftrace "$ftrace" ns at-most 1
