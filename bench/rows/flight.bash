# The flight recorder: what an armed trigger adds to a span, and what a server loses under it.
# shellcheck shell=bash
count=200000 rounds=25 requests=${REQUESTS:-10000}

# span_with OPTION...: a watcher that has fallen behind says so on standard error.
span_with() {
    rm -f swtrace*.nrm2
    swtrace record -q -e mark --lane direct -s 10M "$@" -- "$PROGRAMS/marker" span $count $rounds 2>errors
    grep 'before they were tested' errors >&2 || true
}

plain=$(best_of 5 span_with -t wrap)
armed=$(best_of 5 span_with --trigger 'span:span>1s')
row "a span under an armed trigger" "$armed" "an ordinary span" "$plain" ns at-most 1.2

# Debian's redis-tools has the server's binary, which acts by the name that it is run under.
have redis-benchmark && have redis-check-rdb || exit 0
ln -sf "$(command -v redis-check-rdb)" redis-server
tracefs=/sys/kernel/tracing
mountpoint -q $tracefs || mount -t tracefs tracefs $tracefs || tracefs=

# serve PREFIX...: the nanoseconds for a request, in each of 8 rounds. It has a network of its own, with only loopback.
serve() {
    # shellcheck disable=SC2016 # the inner shell expands these
    unshare --net bash -euo pipefail -c '
        ip link set lo up
        "${@:2}" taskset -c 0 ./redis-server --bind 127.0.0.1 --save "" >/dev/null 2>errors &
        trap "redis-cli shutdown nosave; wait" EXIT
        until redis-cli ping &>/dev/null; do
            kill -0 $! || { cat errors >&2 && exit 1; }
            sleep 0.1
        done
        for _ in {1..8}; do
            taskset -c 1 redis-benchmark -t get,set -n "$1" --csv |
                awk -F\" "NR > 1 { sum += 1e9 / \$4 } END { print sum / (NR - 1) }"
        done
    ' serve "$requests" "$@"
}

for _ in {1..6}; do
    serve env >>bare
    serve swtrace record --trigger 'span:*>1s' --trigger crash -- >>ours
    if have perf && [[ $tracefs ]]; then
        serve perf record -o perf.data --overwrite --no-buildid --mmap-pages 8M \
            -e cpu-clock/freq=997,call-graph=dwarf/ -e sched:sched_switch -e sched:sched_waking --
    fi >>theirs
done
median() {
    sort -g "$1" | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'
}
ours=$(median ours)
row "a redis request, flight recorder on" "$ours" untraced "$(median bare)" ns at-most 1.031
row "a redis request, flight recorder on" "$ours" "perf record" "$(median theirs)" ns at-most 1
