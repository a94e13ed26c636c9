# What the groups of rows share. A function that measures prints one number, or nothing when its
# peer is missing, and fails if the run did not record what it should have.
# shellcheck shell=bash

# row WORK OURS PEER THEIRS UNIT at-most|cheaper LIMIT: both figures are costs.
row() {
    awk -v work="$1" -v ours="$2" -v peer="$3" -v theirs="$4" -v unit="$5" -v kind="$6" -v limit="$7" '
        function figure(x) { return sprintf(x < 10 ? "%.2f %s" : x < 100 ? "%.1f %s" : "%.0f %s", x, unit) }
        BEGIN {
            target = kind == "cheaper" ? "at least " limit "× cheaper" : "at most " limit "×"
            if (theirs == "") {
                printf "| %s | %s | %s | | | %s | skipped |\n", work, figure(ours), peer, target
                exit
            }
            ratio = kind == "cheaper" ? theirs / ours : ours / theirs
            met = kind == "cheaper" ? ratio >= limit : ratio <= limit
            printf "| %s | %s | %s | %s | %.2f | %s | %s |\n", work, figure(ours), peer,
                figure(theirs), ratio, target, met ? "met" : "missed"
        }'
}

have() {
    command -v "$@" >/dev/null
}

calculate() {
    awk "BEGIN { printf \"%.3f\n\", $1 }"
}

# expect WHAT ACTUAL EXPECTED
expect() {
    [[ $2 == "$3" ]] || { echo "$1 kept $2 of $3 hooks" >&2 && false; }
}

quietly() {
    "$@" 2>errors || { cat errors >&2 && false; }
}

# best_of RUNS COMMAND...: the least number that it prints. A virtual machine's CPU can run at half
# speed for seconds on end, so the rounds of one short run may all be slow.
best_of() {
    local run
    for ((run = 0; run < $1; run++)); do
        "${@:2}"
    done | sort -g | sed -n 1p
}

# best_time ROUNDS COMMAND...: the shortest wall time in nanoseconds, with the output discarded.
best_time() {
    local round start
    for ((round = 0; round < $1; round++)); do
        start=${EPOCHREALTIME/./}
        quietly "${@:2}" >/dev/null
        echo "$((${EPOCHREALTIME/./} - start))000"
    done | sort -n | sed -n 1p
}

# recorded "OPTIONS" LOOP COUNT ROUNDS [THREADS]: the cost of a hook. Leaves swtrace.nrm2.
# $RECORDER goes in front of the command.
recorded() {
    local options prefix
    read -ra options <<<"$1"
    read -ra prefix <<<"${RECORDER-}"
    rm -f swtrace.nrm2
    quietly "${prefix[@]}" swtrace record -e user "${options[@]}" -- "$PROGRAMS/marker" "${@:2}"
    expect swtrace "$("$PROGRAMS/count" swtrace.nrm2)" $(($3 * $4 * ${5:-1}))
}

have_lttng() {
    have lttng-sessiond && have babeltrace2 && [[ -x $PROGRAMS/lttng ]]
}

# lttng_recorded snapshot|stream MEGABYTES COUNT ROUNDS: the cost of an event. Leaves ctf/.
lttng_recorded() (
    local mode=() ready=
    [[ $1 == stream ]] || mode=(--snapshot)
    rm -rf ctf
    trap 'ready=1' USR1
    lttng-sessiond --no-kernel --quiet --sig-parent >&2 &
    daemon=$!
    trap 'kill "$daemon"; wait "$daemon"' EXIT
    until [[ $ready ]]; do
        kill -0 "$daemon"
        sleep 0.05
    done
    {
        lttng --no-sessiond create bench "${mode[@]}" --output "$PWD/ctf"
        lttng enable-channel --userspace --subbuf-size 1M --num-subbuf "$2" lane
        lttng add-context --userspace --channel lane --type vtid
        lttng enable-event --userspace --channel lane bench:hook
        lttng start
    } >/dev/null
    "$PROGRAMS/lttng" hook "$3" "$4"
    {
        quietly lttng stop
        [[ $1 == stream ]] || lttng snapshot record
        quietly lttng destroy
    } >/dev/null
)

lttng_count() {
    babeltrace2 ctf --component sink.utils.counter --params step=+0 | awk '/ Event message/ { print $1 }'
}
