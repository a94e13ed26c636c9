#!/usr/bin/env bats
# The memory that recordings take, from the traced process and from the machine.
# shellcheck disable=SC2016,SC2154 # other shells expand these variables; verify sets the counts

load ../common
load ../recording

kilobytes() {
    awk -v key="$1:" '$1 == key { print $2 }' "/proc/$STARTED/status"
}

# Resident in the lanes. The counts in `status` lag behind on Linux 6.1.
lane_kilobytes() {
    awk '/^Rss/ && lanes { sum += $2 } /^[0-9a-f]+-/ { lanes = /\/direct/ } END { print sum + 0 }' "/proc/$STARTED/smaps"
}

# A prefix, followed by POSSIBLE and ONLINE: runs the command where /sys lists so many CPUs.
PRETENDING=(unshare --mount sh -ec 'for list in possible online; do
    echo "0-$(($1 - 1))" >$list && mount --bind $list /sys/devices/system/cpu/$list && shift
    done; exec "$@"' sh)

# The MB that the recorder's BPF maps and lanes take. It runs as the recorder's command.
TAKEN='{ awk "/bpf-map/ { getline; print \$2 }" /proc/$PPID/smaps; du -sk "$SWTRACE_DIR"/*/memory; } |
    awk "{ sum += \$1 } END { print int(sum / 1024) }"'

@test "recordings leave a server under mlockall no larger than the first did" {
    start_writer "$WRITER" -w -l -n 100
    write_batch
    local resident first size
    resident=$(kilobytes VmRSS)
    for first in 100 300 500; do
        start_recorder -p "$STARTED" -e user
        write_batch
        assert_between "$(kilobytes VmRSS)" 1 $((resident + 1024))
        stop_recorder
        assert_whole 100 first=$first direct=100
        write_batch
        assert_equal "$(kilobytes VmSize)" "${size:=$(kilobytes VmSize)}"
    done
    assert_between "$(kilobytes VmRSS)" 1 $((resident + 1024))
    refute_contains "$(<"/proc/$STARTED/maps")" /direct
}

# locks_at_its_start PREFIX...
locks_at_its_start() {
    start_writer "$@" swtrace record -e user -s 32M -- "$WRITER" -w -l -n 100
    write_batch
    assert_between "$(STARTED=$(pgrep -P "$STARTED" -x writer) kilobytes VmHWM)" 1 16000
    quit_writer
    wait "$STARTED"
    assert_whole 100 direct=100
}

@test "a program that begins with mlockall does not fill the lanes" { locks_at_its_start; }
@test "nor does it under a recorder without BPF" { locks_at_its_start setpriv --bounding-set=-all,+ipc_lock --inh-caps=-all; }

# bats test_tags=host
@test "a recording that has ended leaves nothing for a later mlockall to lock" {
    start_writer "$WRITER" -w -n 100
    start_recorder -p "$STARTED" -e user
    write_batch
    stop_recorder
    write_batch
    echo lock >&"$REQUESTS"
    await_answer
    assert_between "$(kilobytes VmLck)" 1 8000
}

@test "ever larger recordings leave a process less than four times the largest's addresses" {
    start_writer "$WRITER" -w -n 1
    local before megabytes
    before=$(kilobytes VmSize)
    for megabytes in {10..17}; do
        start_recorder -p "$STARTED" -e user -s "${megabytes}M"
        write_batch
        stop_recorder
        assert_whole 1 direct=1
    done
    assert_between "$(kilobytes VmSize)" "$before" $((before + 4 * 17 * 1024 * $(getconf _NPROCESSORS_CONF)))
}

@test "a marker does not stop to unmap the full lanes of a killed recorder" {
    start_writer "$WRITER" -w -n 100000
    start_recorder -p "$STARTED" -e user --mode wrap
    write_batch
    local killed=$RECORDER
    kill -KILL "$killed"
    wait "$killed" || true
    start_recorder -p "$STARTED" -e user
    write_batch
    assert_between "$(lane_kilobytes)" 6000 20000
    stop_recorder
    assert_whole 100000 first=100000 direct=100000
    write_batch
    swtrace free --facility "record-$killed"
    write_batch
    refute_contains "$(<"/proc/$STARTED/maps")" /direct
}

@test "record says when many hooks took the trap unasked" {
    run -0 swtrace record -e user -- env SWTRACE_LANE=usdt "$WRITER" -n 20000
    assert_contains "$output" "20,000 hooks took the trap"
    run -0 swtrace record -e user --lane usdt -- "$WRITER" -n 20000
    refute_contains "$output" "took the trap"
}

@test "a process that writes no further marker loses the lanes' pages all the same" {
    start_writer "$WRITER" -w -n 100000
    start_recorder -p "$STARTED" -e user
    write_batch
    assert_between "$(lane_kilobytes)" 3000 20000
    stop_recorder
    assert_whole 100000 direct=100000
    assert_between "$(lane_kilobytes)" 0 64
}

@test "default lanes take at most 256 MB at the start, however many CPUs there are" {
    local cpus
    for cpus in '32 32' '256 256' '256 4'; do
        # shellcheck disable=SC2086 # two numbers
        assert_between "$("${PRETENDING[@]}" $cpus swtrace record -q -- sh -c "$TAKEN")" 100 216
    done
}

@test "a direct lane that starts small grows as it is written, in every mode" {
    local mode
    for mode in cont wrap norm; do
        "${PRETENDING[@]}" 256 256 swtrace record -q -e user --mode $mode -- \
            taskset -c 0 sh -c 'for batch in $(seq 12); do "$0" -n 2000; sleep 0.03; done' "$WRITER"
        assert_whole 24000
        assert_between "$direct" 12000 24000
    done
}

@test "root does not share its lanes with a group, and the recorder survives their being cut short" {
    swtrace record -e user --group 65534 -- sh -c '"$1" && truncate -s 0 "$SWTRACE_DIR"/*/memory/direct &&
        sleep 0.2 && "$1"' sh "$WRITER" 2>errors
    assert_contains "$(<errors)" 'the direct lanes, whose file somebody has shortened'
    verify swtrace.nrm2
    assert_counts kept=2000 direct=0 complete=1
}
