# For the tests that overwrite probed binaries; load it after `recording`.
# shellcheck shell=bash disable=SC2034 # the tests use these variables

FIRST=$PROGRAMS/deployed-archive NEXT=$PROGRAMS/deployed-next CANARY=$PROGRAMS/canary
EVERY_PROBE=(--function serve_request --usdt shop:sold)

# count NAME [FILE]. A build that has been overwritten gets its names from a copy.
count() {
    install -D "$FIRST" originals/server
    checked swtrace stats --sympath originals --format jsonl "${@:2}" |
        jq -s --arg name "$1" 'map(select(.name == $name).count) | add // 0'
}

counts() {
    echo "$(count request) $(count serve_request) $(count shop:sold)"
}

late() {
    swtrace info --format jsonl swtrace.nrm2 | jq .late
}

guard_of_test() {
    pgrep -f "/swtrace-guard $SWTRACE_DIR/"
}

overwrite_with_canary() {
    cp "$CANARY" server
    ./server
}

# Leaves the recorder running, with probes on ./server, which has ended.
record_a_server_that_ends() {
    cp "$FIRST" server
    start_writer sh -c './server; echo ended; exec sleep 600'
    start_recorder -p "$STARTED" -e mark "${EVERY_PROBE[@]}"
    write_batch
    quit_writer
    await_answer
}
