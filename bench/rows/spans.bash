# Spans and instrumented calls, each with its two hooks.
# shellcheck shell=bash
count=200000 rounds=5
total=$((count * rounds))

# pairs_recorded MAJOR MODE SIZE PROGRAM LOOP: the cost of a turn. Leaves swtrace.nrm2.
pairs_recorded() {
    rm -f swtrace.nrm2
    quietly swtrace record -e "$1" --lane direct -t "$2" -s "$3" -- "$PROGRAMS/$4" "$5" $count $rounds
}

# hooks_kept MAJOR MOST
hooks_kept() {
    quietly swtrace dump --major "$1" --format csv | awk -v most="$2" 'END { print (NR > most ? most : NR - 1) }'
}

# The first lap of a lane pays for page faults, as Tracy's growing queue does; later laps do not.
counter=$(best_of 5 "$PROGRAMS/counter" counter $count $rounds)
span=$(best_of 5 pairs_recorded mark wrap 10M marker span)
expect swtrace "$(hooks_kept mark $((2 * count)))" $((2 * count))
row "each end of a span, direct" "$(calculate "$span / 2")" "cycle counter" "$counter" ns at-most 1.2

# Tracy listens and broadcasts, so it gets a network of its own.
tracy=
[[ ! -x $PROGRAMS/tracy ]] || tracy=$(best_of 5 unshare --net "$PROGRAMS/tracy" zone $count $rounds)
span=$(best_of 5 pairs_recorded mark norm 64M marker span)
expect swtrace "$(hooks_kept mark $((3 * total)))" $((2 * total))
row "a span, into untouched memory" "$span" "Tracy zone" "$tracy" ns at-most 1
row "a span in the file" "$(calculate "$(stat -c %s swtrace.nrm2) / $total")" "its two hooks" 32 B at-most 1.02

uftrace=
if have uftrace; then
    uftrace=$(best_of 3 uftrace record --no-libcall --no-event "$PROGRAMS/instrumented" call $count $rounds)
    expect uftrace "$(uftrace report --output-fields call | awk '$2 == "callee" { print $1 }')" $total
fi
call=$(best_of 5 pairs_recorded function wrap 12M instrumented call)
expect swtrace "$(hooks_kept function $((2 * count)))" $((2 * count))
row "an instrumented call, direct" "$call" uftrace "$uftrace" ns cheaper 5
