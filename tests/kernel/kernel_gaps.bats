#!/usr/bin/env bats
# What readers say of the ticks and dispatches that the kernel left out, and of IDs that collide.
# guest/kernel_gaps.bats has the kernel leave them out.
# bats file_tags=host
# shellcheck disable=SC2154 # bats sets $stderr, and verify the counts

load ../common
load ../intervals
load ../recording

# info_of JQ-TEXT [FILE]
info_of() {
    checked swtrace info --format jsonl "${2:-swtrace.nrm2}" 2>/dev/null | jq -r "\"$1\""
}

@test "every reader tells of skipped ticks and unseen dispatches, also in a part of the trace" {
    script rate=1000 +a tick=16 value=32 skipped=1200 -a unseen=34
    swtrace filter --name a -o part.nrm2
    assert_equal "$(info_of '\(.skipped_ticks) \(.unseen_dispatches) \(.lost)' part.nrm2)" '1200 34 0'
    local reader
    for reader in info dump stats 'export --format folded' tprof; do
        # shellcheck disable=SC2086 # a command and its words
        run -0 --separate-stderr swtrace $reader swtrace.nrm2
        assert_contains "$stderr" 'the kernel skipped 1,200 profiler ticks'
        assert_contains "$stderr" 'did not report at least 34 dispatches'
    done
    assert_contains "$output" '# 2 ticks by time, 1,000 a second (the kernel skipped 1,200 more)'
    assert_matches "$(swtrace dump --major tprof)" '0x20.*, after 1,200 skipped'
}

@test "explain gives a single unseen dispatch as the reason for unknown time" {
    script +a block=0 wait=5000000 block=0 -a unseen=1
    assert_contains "$(swtrace explain)" 'The kernel did not report some dispatches'
    assert_contains "$(swtrace info swtrace.nrm2)" 'unseen        1 dispatch'
}

@test "without root, PID namespaces whose first choice of IDs is the same get IDs of their own" {
    chown nobody .
    as_nobody swtrace record -q -- "$PROGRAMS/colliding_namespaces" "$WRITER" -n 100
    verify swtrace.nrm2 foreign
    assert_counts kept=200 threads=2 lost=0
    assert_equal "$(swtrace dump --major 0x77 --format jsonl | jq -r .thread | uniq)" writer
    assert_equal "$(info_of '\(.ids_collide)')" false
}

@test "programs of 0.1.0 in such namespaces have the same IDs, and the trace says so" {
    chown nobody .
    as_nobody swtrace record -q -- "$PROGRAMS/colliding_namespaces" old
    assert_equal "$(info_of '\(.ids_collide)')" true
    run -0 swtrace dump
    assert_contains "$output" 'different PID namespaces may have the same IDs'
}
