#!/usr/bin/env bats
# The cases of faults_application.bats that rest on the kernel's handling of restartable sequences,
# forks and uprobes.

load ../common
load ../recording
load ../ordeal

@test "a thousand threads, and as many children of fork, _Fork and clone" {
    habit crowd "$(sized 1000 16)"
}

@test "nested signal handlers on small stacks" { habit signals "$(sized 20 1)"; }

@test "writers that are stopped and killed in the middle of hooks" {
    local kills=0 each=$((SOAK_WRITER_KILLS < 100 ? SOAK_WRITER_KILLS : 100))
    while ((kills < SOAK_WRITER_KILLS)); do
        survives "$UNRULY" kills $each $RANDOM
        tally writers=$((each * ${#WAYS[@]}))
        kills=$((kills + each * ${#WAYS[@]}))
    done
    assert_nothing_left
}
