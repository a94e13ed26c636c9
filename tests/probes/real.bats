#!/usr/bin/env bats
# Real programs under `record`.
# shellcheck disable=SC2016 # jq has the variables

load ../common

# Records the command under GNU time, which saves getrusage's counts of its context switches.
record_timed() {
    # Emulated, the programs run long enough for few ticks, and each tick costs more.
    local rate=997
    ! in_guest || rate=47
    swtrace record -F $rate -- /usr/bin/time -o usage -f '%w %c' "$@" >out
    swtrace dump --format jsonl >hooks
    assert_equal "$(swtrace info --format jsonl swtrace.nrm2 | jq -c '[.lost, .complete]')" '[0,true]'
}

# query NAME FILTER: filters the hooks of the process called NAME.
query() {
    jq -cs --arg name "$1" '
        first(.[] | select(.major == 25 and .minor == 52 and .buffers[0].text == $name).pid) as $pid
        | map(select(.pid == $pid)) | '"$2" hooks
}

# A thread's last switches come after the kernel has added up its usage, hence the allowance.
assert_switches_agree() {
    local name=$1 threads=$2 voluntary involuntary
    read -r voluntary involuntary <usage
    assert_between "$(query "$name" 'map(select(.major == 18 and .minor == 1)) | length')" \
        $((voluntary + involuntary)) $((voluntary + involuntary + 4 * threads))
}

@test "xz's threads are dispatched and ticked, as often as getrusage says" {
    local count=1500000
    ! in_guest || count=100000
    seq "$count" >input
    record_timed xz -T2 -1 --block-size=128KiB --stdout input

    xz -d <out | cmp - input
    assert_equal "$(query xz 'map(select(.major == 18 and .minor == 1).tid) | unique | length')" 3
    assert_equal "$(query xz 'map(select(.major == 16 and .tid != .pid).tid) | unique | length')" 2
    assert_switches_agree xz 3
}

@test "SQLite's statements, ticks and dispatches share one timeline" {
    record_timed "$EXAMPLES/sqlite" orders.db

    assert_equal "$(jq -s 'map(.ts) | . == sort' hooks)" true
    assert_equal "$(query sqlite 'map(select(.major == 120).minor)')" '[1,2,1,2,1,2,1,2,1,2,1,2,1,2]'
    assert_equal "$(query sqlite 'map(select(.major == 120 and .minor == 2).values[1])')" \
        '[0,0,0,200,0,200,10]'
    assert_equal "$(query sqlite '.[] | select(.major == 120 and .minor == 1).buffers[0].text' | jq -r .)" \
        "$(cut -d: -f2- out | cut -c2-)"

    # The insert of 200,000 rows takes far longer than ten ticks.
    assert_equal "$(query sqlite '
        map(select(.major == 120 and .values[0] == 2).ts) as [$from, $to]
        | map(select(.major == 16 and .ts > $from and .ts < $to)) | length >= 10')" true
    assert_switches_agree sqlite 1
}
