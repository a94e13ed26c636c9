# What the start and the end of a recording cost: the traced process, and the machine.
# shellcheck shell=bash disable=SC2154 # in_turns sets the variables

# start_ticker [lock]: sets TICKER, and the descriptors TO and FROM.
start_ticker() {
    coproc ticker { exec "$PROGRAMS/ticker" "$@"; }
    TICKER=$!
    exec {TO}>&"${ticker[1]}" {FROM}<&"${ticker[0]}"
    sleep 0.1
}

stop_ticker() {
    exec {TO}>&- {FROM}<&-
    kill "$TICKER"
    wait "$TICKER" || true
}

ask_ticker() {
    echo >&"$TO"
    read -r LONGEST FAULT <&"$FROM"
}

# The first recording of a new process, which costs it the most.
longest_marker() {
    start_ticker "${lock[@]}"
    ask_ticker
    recorded -e mark -p "$TICKER" -d 20ms "${size[@]}"
    sleep 0.02
    ask_ticker
    stop_ticker
    calculate "10 * $FAULT + 100" >>limits
    echo "$LONGEST"
}
while IFS='|' read -r sizes locks title; do
    read -ra size <<<"$sizes"
    read -ra lock <<<"$locks"
    rm -f limits
    in_turns 9 longest_marker </dev/null
    row "$title" "$longest_marker" "10 page faults and 100 µs" "$(xargs <limits)" µs at-most 1
done <<END
||the longest marker as a recording starts and ends
-s 256M|lock|the same with -s 256M, under mlockall
END

kilobytes() {
    awk -v key="$1:" '$1 == key { print $2 }' "/proc/$TICKER/status"
}
start_ticker lock
resident=$(kilobytes VmRSS)
for recording in {1..100}; do
    recorded -e mark -p "$TICKER" -d 5ms
    sleep 0.01
    ((recording > 1)) || after_one=$(kilobytes VmSize)
done
row "address space after 100 recordings" "$(kilobytes VmSize)" "after one" "$after_one" KB at-most 1
row "left resident by them, under mlockall" $(($(kilobytes VmRSS) - resident)) limit 1024 KB at-most 1
stop_ticker

started() { recorded -- "$PROGRAMS/starter" 200 "$PROGRAMS/$1"; }
unmarked() { started one_span-disabled; }
shared() { started one_span; }
archive() { started one_span-archive; }
in_turns 7 unmarked shared archive
row "starting a process with libswtrace.so, recorded" "$shared" "without markers" "$unmarked" µs at-most 1.2
row "starting one with libswtrace.a, recorded" "$archive" "without markers" "$unmarked" µs at-most 1.2

ours() { milliseconds swtrace record -- true; }
theirs() { ! have perf || milliseconds perf --buildid-dir "$PWD/build-ids" record true; }
in_turns 7 ours theirs
row "record -- true" "$ours" "perf record true" "$theirs" ms cheaper 15

# The kernel frees a finished recording's maps a moment later.
taken() {
    sleep 0.5
    local before
    before=$(awk '/^MemAvailable/ { print $2 }' /proc/meminfo)
    # shellcheck disable=SC2016 # the inner shell expands it
    (pretend_cpus "$cpus" swtrace record -q -- \
        awk -v before="$before" '/^MemAvailable/ { print (before - $2) / 1024 }' /proc/meminfo)
}
for cpus in 32 256; do
    in_turns 3 taken
    row "memory taken at the start, for $cpus CPUs" "$taken" limit 256 MB at-most 1
done
