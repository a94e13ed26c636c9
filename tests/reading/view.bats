#!/usr/bin/env bats
# swtrace view. The scenes are in tests/view/.
# bats file_tags=host
# shellcheck disable=SC2154 # bats sets $stderr

load ../common
load ../viewing

@test "the timeline is clicked, measured, zoomed, panned, flattened and darkened" {
    swtrace record -- "$PROGRAMS/viewed" story
    in_browser timeline
}

@test "search, statistics, explanations, flame graph and log agree with the other commands" {
    swtrace record -- "$PROGRAMS/viewed" story
    in_browser panels
}

@test "the page has explain's sentence, and labels, tasks and the cause of each wait" {
    swtrace record -- "$PROGRAMS/planted" awaiting-task 1
    in_browser causes
}

@test "markup, escape sequences and formulas stay text in the page and its CSV" {
    swtrace record -- "$PROGRAMS/viewed" hostile
    in_browser hostile
    assert_contains "$(head -n 5 swtrace.html)" "default-src 'none'; script-src 'sha256-"
}

@test "past its limit the page stays small, says so, and keeps the statistics and the slowest" {
    swtrace record -s 32M -- "$PROGRAMS/viewed" many 200000
    in_browser summarized --limit 10000 2>errors || fail "$(<errors)"
    assert_contains "$(<errors)" "too large for one page"
    assert_between "$(stat -c %s swtrace.html)" 1 500000
}

@test "a crowded row is drawn without holes, and keeps its wide and its lone calls" {
    "$PROGRAMS/script_trace" repeat=30000 +f -f again +wide wait=20000000 -wide wait=40000000 \
        +lone -lone wait=10000000 hook=1 >swtrace.nrm2
    in_browser crowded
}

@test "lost hooks are drawn where they were lost" {
    swtrace record -e mark -t norm -s 1M -- "$PROGRAMS/viewed" many 400000
    in_browser losses
}

@test "the page of an empty trace says what to record" {
    swtrace record -e 0x77 -- true
    in_browser empty
}

# fact JQ: from the JSON in the page of swtrace.nrm2, made with the options that follow.
fact() {
    checked swtrace view -o - "${@:2}" | sed -n 's|^<script id="trace"[^>]*>\(.*\)</script>$|\1|p' | jq -c "$1"
}

@test "flows are paired, and the selection narrows the page" {
    swtrace record -- "$PROGRAMS/viewed" story
    assert_equal "$(fact '[.intervals, .tables.flows[1]]')" "[82,20]"
    assert_equal "$(fact '[.intervals, .tables.flows[1]]' --name parse,nap)" "[21,0]"
    assert_equal "$(fact '[.from, .to]' --from 10ms --to 20ms)" "[10000000,20000000]"
    local worker
    worker=$(swtrace calls --name store --format jsonl | jq -s '.[0].tid')
    assert_equal "$(fact '[.rows[] | select(.[0] == 0) | .[4]]' --tid "$worker")" "[20]"
}

@test "a mistake leaves the trace and an earlier page alone" {
    swtrace record -- "$PROGRAMS/viewed" hostile
    echo earlier >swtrace.html
    run -1 --separate-stderr swtrace view --name absent
    assert_contains "$stderr" "--name 'absent' matches nothing"
    run -1 swtrace view missing.nrm2
    run -2 swtrace view --limit 5
    assert_equal "$(<swtrace.html)" earlier
    run -1 --separate-stderr swtrace view -o swtrace.nrm2
    assert_contains "$stderr" "it is the trace that is being read"
    run -1 --separate-stderr swtrace view -o /dev/full
    assert_contains "$stderr" "No space left"
    refute_contains "$stderr" wrote
}

@test "a damaged trace from a pipe gives a page that says so, and status 3" {
    "$PROGRAMS/make_trace" many 20000 2 >whole.nrm2
    run -3 bash -c 'head -c 300000 whole.nrm2 | swtrace view -o - - >page.html'
    grep -q "The file is damaged or incomplete" page.html
}
