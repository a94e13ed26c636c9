#!/usr/bin/env bats
# Files on which the recorder can take no lease, so that each process gets probes of its own.

load ../common
load ../recording
load ../deploying

# Another user's files cannot be leased without CAP_LEASE.
start_unleased() {
    install -o nobody "$PROGRAMS"/{guarded,leader} "$BUILD/lib/libswtrace.so.1" .
    start_writer env LD_LIBRARY_PATH="$PWD" setpriv --bounding-set -lease swtrace record "$@"
}

finish() {
    write_batch
    quit_writer
    wait "$STARTED"
}

@test "a command without a lease has its probes from the start, and is not flagged" {
    start_unleased --usdt door:open -- ./guarded serve
    write_batch
    sleep 0.2 # for the drain to see the command alive
    finish
    assert_equal "$(count door:open) $(late)" "90 0"
}

@test "a process's own probes come back after a second thread has called exec" {
    start_unleased -e user --lane usdt -- env LD_PRELOAD=./libswtrace.so.1 ./leader exec "$WRITER" -w
    wait_until writer_is_active
    finish
    verify
    assert_counts kept=1000
}

@test "the trace is flagged when the thread that a process's own probes follow has ended" {
    start_unleased -e mark --function work_a_while -- ./leader exit
    write_batch
    finish
    assert_contains "$(<errors)" "/leader in process"
}
