#!/usr/bin/env bats
# Named markers and their sites, as processes and facilities come and go.
# shellcheck disable=SC2016 # another shell expands these

load ../common
load ../recording
load ../marks

@test "every marker records its payload, evaluates its arguments once and keeps errno" {
    "$MARKS" all
    on_both_lanes "$ALL,$ALL" "$MARKS" all all
}

@test "the child of a fork names its own sites, and exec starts afresh" {
    on_both_lanes "span outer,$ONE,counter child 2,$ONE,/span outer,counter parent 1,$ONE,/span outer" \
        "$MARKS" fork
    on_both_lanes "$ONE,$ALL" sh -c '"$0" one; exec "$0" all' "$MARKS"
}

# Each recording starts inside a span and a begin, and ends inside the next ones.
record_twice() {
    take one hold
    for _ in first second; do
        start_recorder -p "$STARTED" -e mark
        take quit one hold
        stop_recorder
        assert_marks "$ONE,span held,begin begun"
        take quit hold
    done
}

@test "each later recording gets the sites, and no end whose begin it lacks" {
    start_writer "$MARKS" -
    record_twice
}

@test "a process that cannot see the facilities gives each its sites" {
    start_writer "$PROGRAMS/confine" kill "$MARKS" -
    for _ in first second; do
        start_recorder -p "$STARTED" -e mark
        take all
        stop_recorder
        assert_marks "$ALL"
    done
}

@test "a second facility gets the sites, and the first does not get them again" {
    start_writer "$MARKS" -
    start_recorder -p "$STARTED" -e mark -o outer.nrm2
    local outer=$RECORDER
    take one
    start_recorder -p "$STARTED" -e mark
    take one
    stop_recorder
    take one
    stop_recorder "$outer"
    assert_marks "$ONE"
    assert_marks "$ONE,$ONE,$ONE" outer.nrm2
    assert_lines 1 ^site
}

begin_while_suspended() {
    start_facility
    take hold
    swtrace suspend
    take hold
    swtrace resume
    take hold quit quit quit
    swtrace get
    assert_marks "span held,begin begun,span held,begin begun,/begin,/span held,/begin,/span held"
}

@test "a span that began while tracing was suspended writes no end" {
    start_writer "$MARKS" -
    begin_while_suspended
}

@test "nor does it through the trap" {
    start_writer env SWTRACE_LANE=usdt "$MARKS" -
    begin_while_suspended
}

@test "sites survive discard, and the delivery of a continuous file" {
    start_writer "$MARKS" -
    start_facility -t cont
    take all
    swtrace discard
    take all
    swtrace get first.nrm2
    take all
    swtrace get second.nrm2
    assert_marks "$ALL" first.nrm2
    assert_marks "$ALL" second.nrm2
}
