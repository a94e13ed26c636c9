#!/usr/bin/env bats
# Programs built with -finstrument-functions, and the recursion of programs/markers/drawing.c.
# shellcheck disable=SC2016,SC2046 # another shell expands these; pkg-config prints several words

load ../common

function_hooks() {
    checked swtrace dump --major function --format jsonl | wc -l
}

@test "an instrumented program writes every call, by either lane" {
    local lane
    for lane in direct usdt; do
        run -0 swtrace record --lane $lane -- "$PROGRAMS/drawing-instrumented" 3
        refute_contains "$output" warning
        assert_equal "$(function_hooks)" $((3 * 9 * 2))
    done
}

@test "--no-function leaves instrumented functions out, in every mode" {
    local options program=$PROGRAMS/drawing-instrumented
    for options in "-t cont" "-t wrap" "-t norm --lane usdt"; do
        # shellcheck disable=SC2086 # several options
        swtrace record $options --no-function "$program:draw[IT]*" -- \
            sh -c '"$0" 1; exec "$0" 2' "$program"
        assert_equal "$(function_hooks)" $((3 * 6 * 2))
    done
}

@test "--no-function applies to a program that starts later, and warns if it never matched" {
    run -0 swtrace record --no-function 'draw[IT]*' -- sh -c '"$0" 1' "$PROGRAMS/drawing-instrumented"
    refute_contains "$output" warning
    assert_equal "$(function_hooks)" $((6 * 2))
    run -0 swtrace record --no-function drawTitel --no-function 'absent:*' -- \
        "$PROGRAMS/drawing-instrumented" 1
    assert_contains "$output" "warning: --no-function 'drawTitel' matches no function in any binary"
    assert_contains "$output" "did you mean drawTitle"
    assert_contains "$output" "warning: --no-function 'absent:*' matches no binary"
    assert_equal "$(function_hooks)" $((9 * 2))
}

@test "--function keeps only those instrumented functions, and each call once" {
    swtrace record --function 'draw*' --no-function drawTitle -- "$PROGRAMS/drawing-instrumented" 2
    # Four instrumented calls on each thread, and draw_window, which is not and gets a probe.
    assert_equal "$(function_hooks)" $((2 * 5 * 2))
}

@test "--function adds to the default events, or to those of -e" {
    local program=$PROGRAMS/drawing-spans
    swtrace record --function main -- "$program" 1
    assert_equal "$(function_hooks) $(checked swtrace dump --major mark --format jsonl | wc -l)" "2 18"
    swtrace record --function main -e sched -- "$program" 1
    assert_equal "$(function_hooks) $(checked swtrace dump --major mark --format jsonl | wc -l)" "2 0"
}

# bats test_tags=host
@test "the filter tells plug-ins apart that are loaded at one address, also after a fork" {
    local name
    for name in kept dropped; do
        cc -shared -fPIC -finstrument-functions -xc - $(pkg-config --libs swtrace) -o $name.so \
            <<<"static void $name(void) {} void plugin_mark(void) { $name(); }"
    done
    swtrace record --no-function './dropped.so:*' --no-function ./kept.so:plugin_mark -- \
        "$PROGRAMS/marks" ./dropped.so ./kept.so ./dropped.so fork ./kept.so ./dropped.so
    assert_equal "$(function_hooks)" $((3 * 2))
}

# bats test_tags=host
@test "a program gets the library's hooks from the archive, or from LD_PRELOAD" {
    local source=$ROOT/tests/programs/markers/drawing.c
    cc -static -finstrument-functions "$source" $(pkg-config --static --cflags --libs swtrace) -o static
    swtrace record --no-function display -- ./static
    assert_equal "$(function_hooks)" $((5 * 2))
    clang -finstrument-functions "$source" $(pkg-config --cflags swtrace) -o unlinked
    swtrace record -- env LD_PRELOAD="$BUILD/lib/libswtrace.so.1" ./unlinked
    assert_equal "$(function_hooks)" $((9 * 2))
}

# assert_drawn PROGRAM: three threads draw the window, then the main thread crashes in it.
assert_drawn() {
    local descent="0 display,1 drawChildren,2 drawTitle,3 display,4 drawChildren,5 drawImage,6 display"
    local whole="$descent,2 drawImage,3 display" lane
    for lane in direct usdt; do
        run -139 swtrace record --lane $lane -- "$1" 3 crash
        assert_equal "$(swtrace calls --format jsonl | jq -rs '
            group_by(.tid) | map(sort_by(.start_ns)
                | "\(map(select(.open)) | length) open: " + (map("\(.depth) \(.name)") | join(",")))
            | sort[]')" "$(printf '0 open: %s\n' "$whole"{,,} && echo "7 open: $descent")"
    done
}

@test "recursion has its exact depths by spans, on several threads and up to a crash" {
    assert_drawn "$PROGRAMS/drawing-spans"
}

@test "recursion has its exact depths by instrumentation, on several threads and up to a crash" {
    assert_drawn "$PROGRAMS/drawing-instrumented"
}

# bats test_tags=host
@test "on zlib's enough.c, each function's count of calls equals uftrace's" {
    cc -O2 -finstrument-functions /usr/share/doc/zlib1g-dev/examples/enough.c \
        $(pkg-config --libs swtrace) -o enough
    uftrace record --no-libcall --no-event ./enough 40 6 12 >expected
    uftrace report --output-fields call | awk 'NR > 2 { print $2, $1 }' | sort >theirs
    checked swtrace record -e function -t norm -s 64M -- ./enough 40 6 12 | cmp - expected
    swtrace stats --major function --format jsonl | jq -r '"\(.name) \(.count)"' | sort >ours
    diff theirs ours
    assert_between "$(awk '{ calls += $2 } END { print calls }' ours)" 50000 1000000
}
