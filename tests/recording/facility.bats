#!/usr/bin/env bats
# The classic commands, on a facility that outlives each of them.
# shellcheck disable=SC2154 # verify sets the counts

load ../common
load ../recording

# begin OPTION...: traces a writer that is older than the facility, in batches of 1,000.
begin() {
    start_writer "$WRITER" -w -m
    swtrace init --pid "$STARTED" "$@"
    swtrace enable 0x77
    swtrace on
}

facility() {
    checked swtrace info --format jsonl | jq -c "$1"
}

# Of seven batches, only the first, third, fifth and seventh meet an open gate.
obeys_the_switches() {
    begin -t "$1" -f own.nrm2
    local pair
    write_batch
    for pair in 'suspend/resume' 'disable 119/enable user' 'off/on'; do
        eval "swtrace ${pair%/*}"
        write_batch
        eval "swtrace ${pair#*/}"
        write_batch
    done
    swtrace off
    write_batch
    swtrace get
    verify swtrace.nrm2
    assert_counts kept=4000 direct=4000 gaps=3 first=0 last=6999 lost=0 complete=1
    assert_equal "$(swtrace info --format jsonl swtrace.nrm2 | jq -r '"\(.mode) \(.interval_id)"')" "$1 2"
    swtrace free
    assert_no_facility
}

discards_and_gets_while_on() {
    begin -t "$1" -f own.nrm2
    write_batch
    swtrace discard
    write_batch
    swtrace get
    assert_whole 1000 first=1000
    write_batch
    swtrace get
    # Continuous mode has delivered the earlier hooks; the other modes still hold them.
    if [[ $1 == cont ]]; then
        assert_whole 1000 first=2000
    else
        assert_whole 2000 first=1000
    fi
    assert_contains "$(swtrace dump --major mte)" libswtrace.so
}

@test "norm obeys suspend, disable and off" { obeys_the_switches norm; }
@test "wrap obeys suspend, disable and off" { obeys_the_switches wrap; }
@test "cont obeys suspend, disable and off" { obeys_the_switches cont; }
@test "norm discards and gets while tracing" { discards_and_gets_while_on norm; }
@test "wrap discards and gets while tracing" { discards_and_gets_while_on wrap; }
@test "cont discards and delivers while tracing" { discards_and_gets_while_on cont; }

@test "discard makes room in a full buffer and forgets its losses" {
    begin -s 80K
    until (($(facility .lost))); do write_batch; done
    run -0 swtrace get
    assert_matches "$output" 'hooks? (was|were) lost'
    verify swtrace.nrm2
    assert_equal $((kept + lost)) "$WRITTEN"

    swtrace discard
    assert_equal "$(facility '[.lost, .held_bytes]')" '[0,0]'
    local before=$WRITTEN
    write_batch
    swtrace get
    verify swtrace.nrm2
    assert_counts first="$before"
    assert_equal $((kept + lost)) 1000
}

@test "off writes wrap's window, and free completes cont's file" {
    begin -t wrap
    SWTRACE_FACILITY=second swtrace init --pid "$STARTED" -t cont -f second.nrm2
    swtrace enable --facility second 0x77
    swtrace on --facility second
    assert_contains "$(swtrace info)" 'second: on, in cont mode'
    write_batch
    swtrace off
    assert_whole 1000
    swtrace free --facility second
    verify second.nrm2
    assert_counts kept=1000 lost=0 complete=1
}

@test "hooks outlive the drain and the application" {
    begin -t cont -f own.nrm2
    local drain
    drain=$(pgrep -f "^swtrace init --pid $STARTED ")
    kill -KILL "$drain"
    drain_is_gone() { [[ $(facility .draining) == false ]]; }
    wait_until drain_is_gone
    write_batch
    kill -KILL "$STARTED"
    swtrace get
    assert_whole 1000
}

@test "a free in the middle of an off leaves that its hooks to save" {
    begin -t wrap -f own.nrm2
    write_batch
    local drain off
    drain=$(pgrep -f "^swtrace init --pid $STARTED ")
    end_at_teardown "$drain"
    # The off waits for the drain's round, which does not come. The drain must not have the lock.
    until kill -STOP "$drain" && timeout 2 swtrace enable 0x77; do kill -CONT "$drain"; done
    background swtrace off
    off=$!
    is_off() { [[ $(facility .state) == '"off"' ]]; }
    wait_until is_off
    swtrace free
    wait "$off"
    verify own.nrm2
    assert_counts kept=1000 direct=1000 lost=0 complete=1
}
