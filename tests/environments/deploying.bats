#!/usr/bin/env bats
# Probed binaries that are overwritten. A probe must be gone before the new code can run.
# shellcheck disable=SC2016,SC2154 # the quoted commands run elsewhere; bats sets stderr

load ../common
load ../recording
load ../deploying

@test "a program that is copied over a probed one is unharmed, in the scope and outside it" {
    for probe in '-e mark' '--function ./server:serve_request' '--usdt ./server:shop:sold'; do
        cp "$FIRST" server
        # shellcheck disable=SC2086
        run -0 swtrace record $probe -- sh -c './server 5; cp "$0" server; ./server' "$CANARY"
    done
    record_a_server_that_ends
    overwrite_with_canary
    stop_recorder
    assert_equal "$(counts) $(late)" "100 100 100 0"
}

@test "the new build's markers are recorded whole" {
    cp "$FIRST" server
    run -0 swtrace record -e mark -- sh -c './server 5; cp "$0" server; ./server 70' "$NEXT"
    assert_equal "$(count request) $(late)" "75 0"
}

@test "the globs that matched a program also look in its next build" {
    cp "$FIRST" server
    start_writer sh -c './server; cp "$0" server; exec ./server' "$NEXT"
    start_recorder -p "$STARTED" -e mark "${EVERY_PROBE[@]}"
    write_batch
    quit_writer
    await_answer
    write_batch
    stop_recorder
    assert_equal "$(counts)" "200 200 200"
}

@test "a recorder and a guard that are stopped neither hold up the copy nor harm it" {
    record_a_server_that_ends
    kill -STOP "$RECORDER" "$(guard_of_test)"
    timeout 20 cp "$CANARY" server
    ./server
    kill -CONT "$RECORDER"
    stop_recorder
}

@test "a writer that will not wait is told to try again, and then gets in" {
    record_a_server_that_ends
    wait_until dd if="$CANARY" of=server oflag=nonblock status=none
    ./server
    stop_recorder
}

@test "a facility without a drain does no harm either" {
    cp "$FIRST" server
    start_writer ./server
    swtrace init -pid "$STARTED"
    swtrace enable mark
    swtrace on
    write_batch
    quit_writer
    wait "$STARTED"
    for drain in $(pgrep -x swtrace-drain); do
        ! grep -qsF " $SWTRACE_DIR/" "/proc/$drain/maps" || kill -KILL "$drain"
    done
    overwrite_with_canary
    swtrace get
    assert_equal "$(count request)" 100
    swtrace free
    run -1 guard_of_test
}

@test "probes come back, and the trace is flagged, after a library was only opened for writing" {
    cp "$BUILD/lib/libswtrace.so.1" .
    start_writer env LD_PRELOAD=./libswtrace.so.1 "$WRITER" -w
    start_recorder -p "$STARTED" -e user --lane usdt
    write_batch
    : >>libswtrace.so.1
    wait_until writer_is_active
    write_batch
    stop_recorder
    verify
    assert_counts kept=2000 late=1
}

@test "probes come back, and the trace is flagged, after their guard was killed" {
    start_writer "$WRITER" -w
    start_recorder -p "$STARTED" -e user --lane usdt
    local killed
    killed=$(guard_of_test)
    kill -KILL "$killed"
    has_new_guard() { [[ $(guard_of_test) =~ ^[0-9]+$ && ! -e /proc/$killed/exe ]]; }
    wait_until has_new_guard
    wait_until writer_is_active
    write_batch
    stop_recorder
    verify
    assert_counts kept=1000 late=1
}

@test "a hundred deployments under a flight recorder harm nothing, and it still fires" {
    cp "$FIRST" server
    cat >deploy <<'END'
builds=("$@")
for ((round = 0; round < 100; round++)); do
    cp "${builds[round % 3]}" server
    ./server 3
done
cp "$1" server
exec ./server
END
    start_writer swtrace record -e mark,sched --trigger signal --function ./server:serve_request \
        --usdt ./server:shop:sold -- bash -e deploy "$FIRST" "$NEXT" "$CANARY" ||
        await_answer || await_answer
    write_batch
    kill -USR1 "$STARTED"
    wait_until test -e swtrace.1.nrm2
    quit_writer
    wait "$STARTED"
    refute_contains "$(<errors)" 'not probed'
    assert_equal "$(count request swtrace.1.nrm2)" $((67 * 3 + 100))
}
