# Hooks through the USDT trap.
# shellcheck shell=bash disable=SC2154 # in_turns sets the variables
count=10000 rounds=5

hook() { recorded -e user --lane usdt -- "$PROGRAMS/marker" hook $count $rounds; }
empty() { "$PROGRAMS/uprobe" empty $count $rounds; }
printing() {
    have bpftrace || return 0
    quietly bpftrace -q -o printed -c "$PROGRAMS/uprobe call $count $rounds" \
        -e "uprobe:$PROGRAMS/uprobe:probed /pid == cpid/ {
                printf(\"hook %lu %d %lu %lu\\n\", nsecs, tid, arg0, arg1); }"
    grep -q '^hook' printed
}
in_turns 5 hook empty printing
row "a hook through the trap" "$hook" "empty uprobe" "$empty" ns at-most 1.4
row "a hook through the trap" "$hook" "bpftrace printing" "$printing" ns cheaper 5
