# Attaching to 100 functions and detaching again, as a whole recording.
# shellcheck shell=bash disable=SC2154 # in_turns sets the variables
glob='probed_1??'

ours() {
    milliseconds swtrace record -e function --function "$glob" -- "$PROGRAMS/functions"
    expect swtrace "$(swtrace dump --major function --format jsonl | wc -l)" 200
}
theirs() {
    have bpftrace || return 0
    milliseconds bpftrace -q -o printed -c "$PROGRAMS/functions" \
        -e "uprobe:$PROGRAMS/functions:${glob/'??'/*} /pid == cpid/ { @calls = count(); }"
    expect bpftrace "$(sed -n 's/^@calls: //p' printed)" 100
}
in_turns 3 ours theirs
row "attach and detach 100 functions" "$ours" bpftrace "$theirs" ms cheaper 10
