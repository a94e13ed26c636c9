#!/usr/bin/env bats
# calls, stats and filter on real recordings.

load ../common
load ../intervals

# bats test_tags=host
@test "two plain hooks give a function's times as CSV, within 1 us of the program's clock" {
    swtrace record -e user -- "$PROGRAMS/stopwatch" >clock.csv
    swtrace calls --between 0x77/1 0x77/2 --format csv >calls.csv
    python3 - <<'PYTHON'
import csv
calls, clocks = list(csv.DictReader(open("calls.csv"))), list(csv.reader(open("clock.csv")))
assert len(calls) == len(clocks) == 200
tight = 0
for call, clock in zip(calls, clocks):
    before, begun, ending, after = map(int, clock)
    start, duration = int(call["start_ns"]), int(call["duration_ns"])
    assert before - 1000 <= start <= begun + 1000, (call, clock)
    assert ending - begun - 1000 <= duration <= after - before + 1000, (call, clock)
    tight += abs(duration - (ending - begun)) <= 1000
# The rest were interrupted between a hook and the clock.
assert tight >= 180, tight
PYTHON
}

@test "the drawing routine has its exact depths by spans, on several threads and in a crash" {
    run -139 swtrace record -- "$PROGRAMS/drawing-spans" 3 crash
    assert_drawing
}

@test "the drawing routine has its exact depths by instrumentation" {
    run -139 swtrace record -- "$PROGRAMS/drawing-instrumented" 3 crash
    assert_drawing
}

@test "a loop of longjmps or exceptions grows no stack under instrumentation" {
    swtrace record -- "$PROGRAMS/escapes-instrumented" jump
    assert_flat 0 100
    swtrace record -- "$PROGRAMS/escapes-instrumented" throw
    # gcc writes exits while it unwinds, and clang does not.
    assert_flat 100 0 || assert_flat 0 100
}

@test "a filtered trace keeps its symbols and lines when the program is gone" {
    cp "$PROGRAMS/drawing-instrumented" drawing
    LD_LIBRARY_PATH=$BUILD/lib swtrace record -- ./drawing 2
    rm drawing
    swtrace filter --name 'draw[IT]*' -o part.nrm2
    assert_equal "$(counts part.nrm2)" "drawImage=4+0 drawTitle=2+0"
    assert_matches "$(rows stats '\(.file):\(.line)' --name drawTitle part.nrm2)" 'drawing.c:[0-9]+$'
    run -1 grep -c drawChildren part.nrm2
}
