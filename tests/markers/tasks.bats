#!/usr/bin/env bats
# Spans of fibers, which overlap on one thread, with and without the markers for tasks.
# shellcheck disable=SC2016 # jq has the variables

load ../common
load ../intervals

# steps: LABEL:FIRST-LAST for each request, with the steps in which it began and ended, or "open".
steps() {
    swtrace dump --name step --format jsonl >steps.json
    checked swtrace calls --name request --format jsonl | jq -rs --slurpfile steps steps.json '
        def step($time): $steps | map(select(.ts <= $time)) | last | .values[0];
        sort_by(.start_ns) | map(if .ended_by or (.start_seen | not) then "open" else
            "\(.label):\(step(.start_ns))-\(step(.start_ns + .duration_ns))" end) | join(" ")'
}

ROUND='first:0-2 second:1-3'

@test "spans of one site that overlap on a thread get their own ends and labels" {
    swtrace record -q -- "$PROGRAMS/fibers"
    assert_equal "$(steps)" "$ROUND $ROUND $ROUND"
    assert_equal "$(counts --name request)" request=6+0
}

# bats test_tags=host
@test "they do so too if another thread ends them" {
    swtrace record -q -- "$PROGRAMS/fibers" move
    assert_equal "$(steps)" "$ROUND $ROUND $ROUND"
}

@test "on the trap's route, they get their own ends or are marked open" {
    swtrace record -q --lane usdt -- "$PROGRAMS/fibers"
    assert_matches "$(steps)" "^((open|first:0-2|second:1-3) )+$ROUND $ROUND\$"
}

# bats test_tags=host
@test "with tasks, each span has its task, on either route and across threads" {
    local lane move
    for lane in direct usdt; do
        for move in stay move; do
            swtrace record -q --lane $lane -- "$PROGRAMS/fibers" tasks $move
            assert_equal "$(steps)" "$ROUND $ROUND $ROUND"
            assert_equal "$(rows calls '\(.label)=\(.task)' --name request | xargs -n 1 | sort -u | xargs)" "first=1 second=2"
        done
    done
}

# bats test_tags=host
@test "without tasks, explain does not blame a fiber for what the others did" {
    swtrace record -q -- "$PROGRAMS/fibers"
    assert_equal "$(rows explain '\(.cause)' --slowest 1)" unknown
    assert_contains "$(swtrace explain)" SWTRACE_TASK_ENTER
}

# bats test_tags=host
@test "a suspended task is blocked, and the hint asks for the reason" {
    script dispatch=100 task=7 +request untask task=8 +other wait=5000000 -other untask task=7 -request untask
    assert_equal "$(rows explain '\(.task) \(.cause) \(.blocked_ns) \(.running_ns)' --name request)" "7 unknown 5005000 2000"
    assert_contains "$(swtrace explain --name request)" SWTRACE_TASK_READY
}

# bats test_tags=host
@test "a task that another readies has waited for what that one did" {
    script dispatch=100 task=7 +request untask task=8 +load wait=5000000 -load ready=7 untask task=7 -request untask
    assert_contains "$(rows explain '\(.sentence)' --name request)" "mostly in load"
}

# bats test_tags=host
@test "a task's span is no parent of another task's" {
    script task=7 +request untask task=8 +other -other untask task=7 +inner -inner -request untask
    assert_equal "$(shape | xargs -n 1 | sort | xargs)" "0:other 0:request 1:inner"
}
