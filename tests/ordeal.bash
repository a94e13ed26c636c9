# For the fault suite, which docs/internals/robustness.md describes; load it after `recording`.
# shellcheck shell=bash disable=SC2016,SC2034,SC2154 # another shell expands these; audit sets the counts

UNRULY=$PROGRAMS/unruly
# `shared` is a recorder without root, whose lanes are a file.
WAYS=(direct usdt shared)
! in_guest || WAYS=(direct usdt)
((BATS_TEST_TIMEOUT >= 180)) || BATS_TEST_TIMEOUT=180

# sized HOST GUEST: the amount for this machine.
sized() {
    if in_guest; then echo "$2"; else echo "$1"; fi
}

# `make soak` raises these.
: "${SOAK_SEED:=1}" "${SOAK_ROUNDS:=1}" "${SOAK_HOOKS:=1000000}"
: "${SOAK_WRITER_KILLS:=$(sized 40 5)}"
: "${SOAK_RECORDER_KILLS:=4}" "${SOAK_DRAIN_KILLS:=10}" "${SOAK_TALLY:=/dev/null}"

setup() {
    common_setup
    chmod 777 .
    RANDOM=$((SOAK_SEED * 1000 + BATS_TEST_NUMBER))
    : >held
    install -d -o nobody own
}

tally() {
    echo "$*" >>"$SOAK_TALLY"
}

# pause MILLISECONDS: for a random time below that.
pause() {
    local time=$(((RANDOM << 15 | RANDOM) % ($1 * 1000)))
    printf -v time %d.%06d $((time / 1000000)) $((time % 1000000))
    sleep "$time"
}

# await_file NAME: like wait_until, but fine enough for what happens hundreds of times.
await_file() {
    local deadline=$((SECONDS + 60))
    until [[ -e $1 ]]; do
        ((SECONDS < deadline)) || fail "gave up waiting for the file $1" || return
        sleep 0.005
    done
}

# A prefix: runs a command, and leaves its output and status in `outcome`, whoever its parent is by
# then. It also notes what the kernel holds for the facilities at that time.
OBSERVED=(sh -c '"$@" >output 2>&1 </dev/null; status=$?; echo "status $status" >>output
    [ ! -w held ] || "$0" "$SWTRACE_DIR"/*/pins/* >>held; mv output outcome; exit $status'
    "$PROGRAMS/attached")

clear_run() {
    rm -f ledger outcome go writing-* stop ./*.nrm2*
}

# untraced COMMAND...: what it does here is what it must do when traced.
untraced() {
    clear_run
    touch go stop
    "${OBSERVED[@]}" "$@" 3>&- || true
    mv outcome expected
    assert_contains "$(<expected)" 'status 42'
    clear_run
}

assert_unharmed() {
    await_file outcome
    tally runs=1
    [[ $(<outcome) == "$(<expected)" ]] && return
    tally harmed=1
    fail "untraced: $(<expected)" "traced: $(<outcome)"
}

# audit [-o EARLIER] LEDGER TRACE...: sets the counts of programs/faults/audit.c.
audit() {
    COUNTS=$("$PROGRAMS/audit" "$@") || return
    echo "$COUNTS"
    eval "$COUNTS"
}

# assert_intact AUDIT-ARGUMENT...: for traces that owe nothing. What they have is right.
assert_intact() {
    audit "$@"
    tally "torn=$torn misattributed=$misattributed disordered=$disordered"
    assert_counts torn=0 misattributed=0 disordered=0 damaged=0 spoiled=0
}

# assert_accounted AUDIT-ARGUMENT...: and each hook is kept, once, or counted as lost.
assert_accounted() {
    assert_intact "$@"
    tally "written=$written kept=$kept lost=$lost uncounted=$uncounted overcounted=$overcounted"
    assert_counts uncounted=0 overcounted=0 repeated=0 incomplete=0 late=0
    ((kept > 0))
}

note_held() {
    "$PROGRAMS/attached" "$SWTRACE_DIR"/*/pins/* >>held
}

# The drains of this test's facilities.
own_drains() {
    local pid
    for pid in $(pgrep -x swtrace-drain); do
        ! grep -qsF " $SWTRACE_DIR/" "/proc/$pid/maps" || echo "$pid"
    done
}

all_released() {
    [[ ! $("$PROGRAMS/attached" <held) && ! $(own_drains) ]]
}

# A link keeps its program, so the programs stand for the links that were never pinned.
assert_nothing_left() {
    grep -q prog_id held || fail 'no program was ever seen'
    BATS_TEST_TIMEOUT=60 wait_until all_released && assert_no_facility &&
        SWTRACE_DIR=$WORK/own assert_no_facility && return
    tally leftovers=1
    fail "left: $("$PROGRAMS/attached" <held | xargs)" "drains: $(own_drains)"
}

# choose_way WAY: sets BY_WAY to the start of a command that records that way.
choose_way() {
    echo "recording by $1"
    BY_WAY=(swtrace record -e user --lane "$1")
    [[ $1 != shared ]] || BY_WAY=("${AS_NOBODY[@]}" env SWTRACE_DIR="$WORK/own" swtrace record -e user)
}

# record_by WAY OPTION... -- COMMAND...: the command must end as it does untraced.
record_by() {
    local status=0
    choose_way "$1"
    "${BY_WAY[@]}" "${@:2}" 2>errors 3>&- || status=$?
    assert_unharmed
    assert_equal "status $status" 'status 42' || fail "$(<errors)"
}

# survives COMMAND...: on every way in. INDIRECT names further ways that have no direct lane for it.
survives() {
    local way
    untraced "$@"
    for way in "${WAYS[@]}"; do
        clear_run
        record_by "$way" -s "$(sized 16M 1M)" -- "${OBSERVED[@]}" "$@"
        assert_accounted ledger swtrace.nrm2
        if [[ " usdt ${INDIRECT-} " == *" $way "* ]]; then
            assert_counts direct=0
        else
            ((direct > 0)) || fail 'no hook took the direct lane'
        fi
    done
}

# habit NAME AMOUNT [PLUG-IN]: the application survives that habit of programs/faults/unruly.c.
habit() {
    local round
    for ((round = 0; round < SOAK_ROUNDS; round++)); do
        survives "$UNRULY" "$1" "$2" $RANDOM "${@:3}"
    done
    assert_nothing_left
}
