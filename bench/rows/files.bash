# Recording every call of a real program to a file, with each tracer's default buffers, and
# reading that file. The program is zlib's example `enough`.
# shellcheck shell=bash disable=SC2154 # in_turns sets the variables
source=/usr/share/doc/zlib1g-dev/examples/enough.c
[[ -f $source ]] || exit 0
cc -O2 -g -finstrument-functions $source -o enough
program=(./enough 70 8 15)
with_swtrace=(env LD_PRELOAD="$PROGRAMS/../lib/libswtrace.so.1" "${program[@]}")
with_lttng=(env LD_PRELOAD=liblttng-ust-cyg-profile-fast.so.1 "${program[@]}")

# Each prints the program's own running time, without the tracer's start and end.
# shellcheck disable=SC2016 # the inner shell expands these
timed=(bash -c 'start=${EPOCHREALTIME/./}; "$@" >/dev/null; echo $(((${EPOCHREALTIME/./} - start) / 1000))' timed)
ours() {
    rm -f swtrace.nrm2
    quietly swtrace record -e function -- "${timed[@]}" "${with_swtrace[@]}"
    lost_percent >>ours.lost
}
lttng_side() {
    have_lttng || return 0
    lttng_recorded file 'lttng_ust_cyg_profile_fast:*' "${timed[@]}" "${with_lttng[@]}"
    calculate "100 - 100 * $(lttng_count) / $hooks" >>lttng.lost
}
uftrace_side() {
    have uftrace || return 0
    rm -rf uftrace.data
    quietly uftrace record --no-libcall --no-event --time "${program[@]}" |
        awk '/^elapsed time/ { print 1000 * $3 }'
}
recorded -e function -s 512M -- "${with_swtrace[@]}" >/dev/null
hooks=$(swtrace info swtrace.nrm2 --format jsonl | jq .majors.function)
mv swtrace.nrm2 whole.nrm2
touch lttng.lost
in_turns 5 ours lttng_side uftrace_side
row "every call of a program to a file: its running time" "$ours" LTTng-UST "$lttng_side" ms cheaper 2
row "every call of a program to a file: its running time" "$ours" uftrace "$uftrace_side" ms cheaper 2
row "hooks lost meanwhile" "$(xargs <ours.lost)" LTTng-UST "$(xargs <lttng.lost)" %

# packed FILE...: their bytes after zstd, at its default level.
packed() {
    cat "$@" | zstd --stdout | wc -c
}
kept='' plain='' compressed=''
if have_lttng; then
    kept=$(lttng_count)
    mapfile -t streams < <(find ctf -type f)
    plain=$(calculate "$(cat "${streams[@]}" | wc -c) / $kept")
    compressed=$(calculate "$(packed "${streams[@]}") / $kept")
fi
row "a hook in that file" "$(calculate "$(stat -c %s whole.nrm2) / $hooks")" LTTng-UST "$plain" bytes
recorded -e function -s 512M -z -- "${with_swtrace[@]}" >/dev/null
row "the same with -z" "$(calculate "$(stat -c %s swtrace.nrm2) / $hooks")" "LTTng-UST and zstd" "$compressed" bytes

reading() { calculate "$(milliseconds "$PROGRAMS/count" whole.nrm2) * 1e6 / $hooks"; }
counting() { ! have_lttng || calculate "$(milliseconds lttng_count) * 1e6 / $kept"; }
dumping() { calculate "$(milliseconds swtrace dump whole.nrm2) * 1e6 / $hooks"; }
printing() { ! have_lttng || calculate "$(milliseconds babeltrace2 ctf) * 1e6 / $kept"; }
"$PROGRAMS/synthetic" hooks 256 "$hooks" >merged.nrm2
merging() { calculate "$(milliseconds "$PROGRAMS/count" merged.nrm2) * 1e6 / $hooks"; }
in_turns 3 reading counting dumping printing merging
row "reading, for each hook" "$reading" "babeltrace2 counting" "$counting" ns cheaper 60
row "reading 256 CPUs, for each hook" "$merging" "babeltrace2 counting" "$counting" ns cheaper 30
row "dump as text, for each hook" "$dumping" "babeltrace2 printing" "$printing" ns cheaper 15
rm -rf ./*.nrm2 ctf uftrace.data
