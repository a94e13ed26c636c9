# Sampling at 997 Hz with stacks: its cost, the size of a sample, and the time to report.
# shellcheck shell=bash disable=SC2154 # in_turns sets the variables
rounds=25

ticks() {
    quietly swtrace tprof --no-translate --by process --format jsonl | jq -s 'map(.ticks) | add'
}

timer() { "$PROGRAMS/sampled" timer $rounds; }
ours() { recorded -e tprof -- "$PROGRAMS/sampled" bare $rounds; }
in_turns 5 timer ours
(($(ticks) >= rounds * 15)) || expect swtrace "$(ticks)" $((rounds * 20))
row "sampling, on top of a bare perf timer" "$(each 'x - y' "$ours" "$timer")" limit 1 % at-most 1

# Sorting in SQLite's library, which has no frame pointers.
program=(sqlite3 :memory: "create table t as select random() r from generate_series(1, 3000000);
                           create index i on t(r); select count(distinct r) from t")
quietly swtrace record -e tprof -- "${program[@]}" >/dev/null
bytes=$(calculate "$(stat -c %s swtrace.nrm2) / $(ticks)")

perf_bytes=
if have perf; then
    perf=(perf --buildid-dir "$PWD/build-ids")
    quietly "${perf[@]}" record -o perf.data -e cpu-clock -F 997 --call-graph dwarf -- "${program[@]}" >/dev/null
    perf_bytes=$(calculate "$(stat -c %s perf.data) / $(quietly "${perf[@]}" script -i perf.data -F tid | wc -l)")
fi
row "a sample with its stack, in the file" "$bytes" "perf, dwarf stacks" "$perf_bytes" bytes cheaper 20

report() { milliseconds swtrace tprof; }
perf_report() { ! have perf || milliseconds "${perf[@]}" report -i perf.data --stdio --no-inline -g none; }
in_turns 3 report perf_report
row "tprof, with self and total ticks" "$report" "perf report" "$perf_report" ms cheaper 3
