# The direct lane. Both tracers keep every hook in memory, so no drain competes with the loop.
# shellcheck shell=bash
count=200000 rounds=5 options="--lane direct -t norm -s 32M"

lttng=
if have_lttng; then
    lttng=$(best_of 3 lttng_recorded snapshot 64 $count $rounds)
    expect LTTng "$(lttng_count)" $((count * rounds))
fi
counter=$(best_of 9 "$PROGRAMS/counter" counter $count $rounds)
hook=$(best_of 9 recorded "$options" hook $count $rounds)
classic=$(best_of 9 recorded "$options" classic $count $rounds)
two=$(best_of 9 recorded "$options" hook $count $rounds 2)
unprivileged=$(RECORDER="setpriv --bounding-set=-all --inh-caps=-all" best_of 9 recorded "-q $options" hook $count $rounds)

row "SWTRACE_HOOK, direct" "$hook" "cycle counter" "$counter" ns at-most 1.2
row "SWTRACE_HOOK, direct" "$hook" LTTng-UST "$lttng" ns cheaper 8
row "TraceHook, direct" "$classic" LTTng-UST "$lttng" ns cheaper 6
row "two threads on two CPUs" "$two" "one thread" "$hook" ns at-most 1.15
row "SWTRACE_HOOK, recorded without root" "$unprivileged" "with root" "$hook" ns at-most 1.1
