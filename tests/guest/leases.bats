#!/usr/bin/env bats
# Probes on a machine whose files cannot be leased, as on NFS.
# shellcheck disable=SC2016,SC2154 # the quoted commands run elsewhere; bats sets output

load ../common
load ../recording
load ../deploying

LEASES=/proc/sys/fs/leases-enable

setup() {
    in_guest || fail "this changes the whole machine: run it with scripts/test guest"
    common_setup
    echo 0 >$LEASES
}

teardown() {
    ! in_guest || echo 1 >$LEASES
    common_teardown
}

@test "where no lease can be had each process gets its own probes, and later ones none" {
    cp "$FIRST" server
    run -0 swtrace record -e mark "${EVERY_PROBE[@]}" -- ./server 30
    assert_equal "$(counts) $(late)" "30 30 30 0"

    run -0 swtrace record -e mark -- sh -c './server 5; cp "$0" server; ./server' "$CANARY"
    assert_equal "$(count request) $(late)" "5 0"

    record_a_server_that_ends
    overwrite_with_canary
    stop_recorder
    assert_equal "$(counts) $(late)" "100 100 100 0"

    # A child has none until the recorder has seen it.
    cp "$FIRST" server
    run -0 swtrace record -e mark "${EVERY_PROBE[@]}" -- ./server 30 1
    assert_contains "$output" 'were attached late'
}
