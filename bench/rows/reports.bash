# The reports on 10 million calls of an instrumented program, recorded with the default events.
# shellcheck shell=bash disable=SC2154 # in_turns sets the variables
calls=10000000

recorded -s 600M -- "$PROGRAMS/tree" $calls
expect swtrace "$(swtrace stats --format csv | awk -F, 'NR > 1 { sum += $2 } END { print 2 * sum }')" $((2 * calls))
expect explain "$(quietly swtrace explain --format jsonl | jq -s 'map(select(.unknown_ns == 0)) | length')" 3
if have uftrace; then
    quietly uftrace record --no-libcall --no-event "$PROGRAMS/tree" $calls
    expect uftrace "$(uftrace report --output-fields call | awk '{ sum += $1 } END { print 2 * sum }')" $((2 * calls))
fi

stats() { milliseconds swtrace stats; }
uftrace_report() { ! have uftrace || milliseconds uftrace report; }
explain() { milliseconds swtrace explain; }
summary() { milliseconds swtrace explain --summary; }
waits() { milliseconds swtrace waits; }
# Replacing a file would time the file system's flush of it.
exported() { rm -f swtrace.pftrace && milliseconds swtrace export -o swtrace.pftrace; }
in_turns 3 stats uftrace_report explain summary waits exported
row "stats, on 20 million hooks" "$stats" "uftrace report" "$uftrace_report" ms cheaper 8
row "explain, on the same" "$explain" stats "$stats" ms at-most 4
row "explain --summary, on the same" "$summary" stats "$stats" ms at-most 4
row "waits, on the same" "$waits" stats "$stats" ms at-most 4
row "export to Perfetto, of the same" "$exported" stats "$stats" ms at-most 4
for command in stats explain 'export -o /dev/null'; do
    # shellcheck disable=SC2086 # the command's words
    row "${command%% *}, memory for the same" "$(peak_megabytes swtrace $command)" limit 64 MB at-most 1
done
for command in 'explain --summary' waits; do
    # shellcheck disable=SC2086 # the command's words
    row "$command, memory for the same" "$(peak_megabytes swtrace $command)" limit 256 MB at-most 1
done
rm -rf swtrace.nrm2 swtrace.pftrace uftrace.data
