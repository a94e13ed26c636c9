#!/usr/bin/env bats
# calls and stats on the probed functions of unmodified programs.

load ../common
load ../intervals

@test "the drawing routine has its exact depths by probes" {
    run -139 swtrace record --function display --function 'draw[CIT]*' -- "$PROGRAMS/drawing" 3 crash
    assert_drawing
}

@test "a loop of longjmps, exceptions or tail calls grows no stack under probes" {
    for case in "jump 0 100" "throw 0 100" "tail 100 0"; do
        read -r way whole open <<<"$case"
        swtrace record --function={main,outer,inner,after} -- "$PROGRAMS/escapes" "$way"
        assert_flat "$whole" "$open"
    done
}
