# For tests that record programs/markers/marks.c; load it after `recording`.
# shellcheck shell=bash disable=SC2034,SC2154 # the tests use these variables, and bats sets others

MARKS=$PROGRAMS/marks
ALL="span span,begin begin,async request 1,flow flow 2,/flow flow 3,/async request 4,counter level 5"
ALL+=",event event 6 '=1+1',/begin,span add,span next,/span next,/span add,/span span"
ONE="span one,/span one"

# Writes the file `listed`, and fails if a hook's site is not named before it.
list() {
    "$PROGRAMS/list_marks" "${@:-swtrace.nrm2}" >listed
}

# assert_marks EXPECTED [FILE]
assert_marks() {
    list "${@:2}" && assert_equal "$(grep -v ^site listed | paste -sd ,)" "$1"
}

# assert_lines COUNT REGEX: of the last `list`.
assert_lines() {
    assert_equal "$2: $(grep -c "$2" listed)" "$2: $1"
}

# on_both_lanes EXPECTED COMMAND...
on_both_lanes() {
    local lane
    for lane in direct usdt; do
        run -0 swtrace record -e mark,pthread --lane $lane -- "${@:2}"
        refute_contains "$output" warning
        assert_marks "$1"
    done
}

# Has a `marks -` take these steps.
take() {
    local step
    for step; do
        echo "$step" >&"$REQUESTS"
        await_answer
    done
}

# start_facility INIT-OPTION...: around the program that start_writer has started.
start_facility() {
    swtrace init --pid "$STARTED" "$@"
    swtrace enable mark
    swtrace on
}
