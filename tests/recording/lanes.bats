#!/usr/bin/env bats
# Hooks on their way through the lanes: none torn, misplaced or silently lost, in any mode.
# shellcheck disable=SC2154 # verify sets the counts

load ../common
load ../recording

# storm LANE MODE SIZE: eight threads write hooks of every shape, also from signal handlers.
storm() {
    local count=100000
    [[ $1 == direct ]] || count=20000
    ! in_guest || count=5100
    written=$(swtrace record --lane "$1" -t "$2" -s "$3" -e user -- \
        "$WRITER" -t 8 -m -s -n "$count" 2>errors) || fail "$(<errors)"
    verify swtrace.nrm2
    assert_counts complete=1 late=0
    if [[ $1 == direct ]]; then
        # A handler traps when it interrupts its thread's first hook.
        assert_between "$direct" $((kept - 8)) "$kept"
    else
        assert_counts direct=0
    fi
    last_number=$((count - 1))
}

assert_losses_add_up() {
    assert_equal $((kept + lost)) "$written"
    assert_counts wrapped=0 first=0
    ((lost == 0)) || assert_matches "$(<errors)" 'warning: [0-9,]+ hooks? (was|were) lost'
}

keeps_everything() {
    storm "$1" cont 64M
    assert_counts kept="$written" lost=0 gaps=0 threads=8
    ((handled > 0))
}

counts_losses_in_cont() {
    storm "$1" cont 80K
    assert_losses_add_up
}

keeps_the_oldest() {
    storm "$1" norm 256K
    assert_losses_add_up
    ((lost > 0 && kept > 0))
    run -0 --separate-stderr swtrace dump --major 0x78
    assert_matches "$stderr" 'warning: [0-9,]+ hooks were lost'
}

keeps_the_newest() {
    storm "$1" wrap 256K
    assert_counts wrapped=1 last="$last_number"
    ((kept > 0 && kept < written))
    # A kernel lane drops hooks while a preempted writer holds the section that is next.
    [[ $1 == usdt ]] || assert_counts lost=0
    ((gaps <= lost))
    assert_contains "$(<errors)" 'the trace is whole from'
}

@test "cont keeps every direct hook of eight threads and their handlers" { keeps_everything direct; }
@test "cont keeps every trapped hook of eight threads and their handlers" { keeps_everything usdt; }
@test "cont with tiny lanes counts every direct hook that it drops" { counts_losses_in_cont direct; }
@test "cont with tiny lanes counts every trapped hook that it drops" { counts_losses_in_cont usdt; }
@test "norm keeps the oldest direct hooks and counts the rest" { keeps_the_oldest direct; }
@test "norm keeps the oldest trapped hooks and counts the rest" { keeps_the_oldest usdt; }
@test "wrap keeps the newest direct hooks and says from when it is whole" { keeps_the_newest direct; }
@test "wrap keeps the newest trapped hooks and says from when it is whole" { keeps_the_newest usdt; }

@test "a hook's time is within a microsecond of the clock readings around it" {
    local lane count=100000 seen worst
    ! in_guest || count=3000
    for lane in direct usdt; do
        swtrace record --lane $lane -e user -- "$PROGRAMS/clocked" write $count
        read -r seen worst < <("$PROGRAMS/clocked" check swtrace.nrm2 0)
        assert_equal "$seen" $count
        assert_between "$worst" 0 1000
    done
}
