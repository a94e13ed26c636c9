# A compressed trace, and how fast the drain is when the output costs nothing.
# shellcheck shell=bash
count=20000000 events=2000000 flat_out=100000000

lttng='' pace=150
if have_lttng; then
    cost=$(lttng_recorded stream 64 $events 1)
    kept=$(lttng_count)
    pace=$(calculate "$cost * $events / $kept")
    lttng=$(calculate "$(du -sb ctf | cut -f1) / $kept")
fi
PACE_NS=$pace recorded -z paced $count 1 >/dev/null
row "compressed trace, per hook, none lost at LTTng's rate" \
    "$(calculate "$(stat -c %s swtrace.nrm2) / $count")" LTTng-UST "$lttng" bytes cheaper 3

written_per_kept() {
    quietly swtrace record -e user -o /dev/null -- "$PROGRAMS/marker" hook $flat_out 1 >/dev/null
    local lost
    lost=$(sed -n 's/^swtrace: recorded .*, \([0-9,]*\) lost$/\1/p' errors | tr -d ,)
    awk "BEGIN { printf \"%.9f\n\", $flat_out / ($flat_out - $lost) }"
}
row "cont to /dev/null flat out, written per kept" "$(best_of 3 written_per_kept)" \
    "nothing lost" 1 hooks at-most 1
