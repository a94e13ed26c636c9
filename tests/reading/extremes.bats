#!/usr/bin/env bats
# Traces that claim or hold extremes cost every reading command no more than their size warrants.
# bats file_tags=host
load ../common

REPORTS=(info dump calls stats tprof "post -show" explain "filter -o -" "view -o -"
    "export --format "{perfetto,chrome,folded,pprof} "export --format folded --off-cpu")

STATIC=$(size "$BUILD/bin/swtrace" | awk 'NR == 2 { print $2 + $3 }')

# capped MEGABYTES REPORT: on ./trace, with that much memory beside the program's static data. The
# cap on processor time is far above what a report needs, and below what a quadratic one would.
capped() {
    local words
    read -ra words <<<"$2"
    prlimit --data=$((STATIC + ($1 << 20))) --cpu=3 swtrace "${words[@]}" trace
}

# reads_within MEGABYTES REPORT...
reads_within() {
    local report status megabytes=$1
    shift
    for report; do
        status=0
        capped "$megabytes" "$report" >/dev/null 2>messages || status=$?
        # A profile without stacks is a failure.
        if ((status > 1)) || grep -E 'memory|cannot' messages; then
            fail "$report: status $status" "$(<messages)"
        fi
    done
}

# claim OFFSET VALUE: a lone section, without checksums, has those 32 bits in its header.
claim() {
    python3 - "$@" >trace <<'END'
import struct, sys
header = bytearray(b"NRM2\x01\x02\x03\x04\n".ljust(512, b"\0"))
for offset, value in {12: 512, 64: 1, 72: 0x64, 124: 2, int(sys.argv[1]): int(sys.argv[2], 0)}.items():
    struct.pack_into("<I", header, offset, value)
sys.stdout.buffer.write(header)
END
}

@test "a header that claims too much is refused at once, and the message names the limit" {
    local offset value message report
    while read -r offset value message; do
        claim "$offset" "$value"
        for report in "${REPORTS[@]}"; do
            run -1 capped 8 "$report"
            assert_contains "$output" "$message"
        done
    done <<'END'
16 0xFFFFFFF8 limit of 8 MiB
16 0x800000 claims 8388608 bytes, and 0 follow
68 0xFFFFFFF8 limit of 8 MiB
68 0x800000 limit of 256 times
24 8192 limit of 8,192 CPUs
64 0xFFFFFFFF limit of 8,192 CPUs
420 4 limit of 4 lanes
END
}

@test "an event's name past the limit is refused, not cut" {
    run -2 swtrace record -e "$(printf '%095d' 119)x" -- true
    assert_contains "$output" "at most 95 bytes"
}

@test "a CPU above the count in the headers is counted" {
    claim 24 8191
    assert_equal "$(swtrace info --format jsonl trace | jq .cpus)" 8192
    reads_within 16 "${REPORTS[@]}"
}

@test "huge IDs, sites, values and time spans take no memory" {
    "$PROGRAMS/script_trace" dispatch=100 +a value=0xFFFFFFFFFFFFFFFF counter=n async=b \
        wait=9000000000000000000 -a pid=0xFFFFFFFF dispatch=0xFFFFFFFF site=0x7FFFFFF \
        span=0x7FFFFFF call=0x7FFFFFFF return=0x7FFFFFFF enter=0xFFFFFFFFFFFFFFFF \
        tick=0xFFFFFFFFFFFFFFFF stack=0xFFFFFFFFFFFFFFF0 fork=0xFFFFFFFE \
        wait=9000000000000000000 done=b >trace
    reads_within 16 "${REPORTS[@]}"
}

@test "forked processes share their sites and mappings, also after a change" {
    "$PROGRAMS/script_trace" repeat=4000 site=# value=# map=/parent again value=1500 \
        repeat=4000 pid=100 fork=# pid=# site=1 map=/child again \
        span=1 span=2000 tick=$((1501 << 22)) tick=$((1502 << 22)) \
        pid=100 span=1 tick=$((1501 << 22)) >trace
    reads_within 48 "${REPORTS[@]}"
    assert_equal "$(swtrace calls --format jsonl trace | jq -sc 'map([.pid, .line])')" \
        "[[1001,1],[1001,2000],[100,null]]"
    run -0 --separate-stderr swtrace tprof --by module --format csv trace
    assert_matches "$output" "parent.*child"
}

@test "losses and pauses do not take time for each thread" {
    "$PROGRAMS/script_trace" repeat=20000 tid=# +a again repeat=40000 lost off on again >trace
    reads_within 128 stats "export --format perfetto"
    assert_equal "$(swtrace calls --format csv trace 2>/dev/null | grep -c '"loss"')" 20000
}

@test "losses do not take time for each level of a deep stack" {
    "$PROGRAMS/script_trace" repeat=90000 +a again repeat=90000 dropped hook=1 again >trace
    reads_within 64 stats
}

@test "losses and pauses do not take time for each CPU" {
    "$PROGRAMS/script_trace" cpus=8192 repeat=8192 cpu=# dispatch=# again lost \
        repeat=60000 cpu=# wait=30000 +a -a dispatch=# off on again >trace
    reads_within 96 stats "export --format perfetto"
}
