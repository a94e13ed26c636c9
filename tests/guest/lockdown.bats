#!/usr/bin/env bats
# Kernel lockdown. It can only be raised, so this file has a boot of its own, and its order matters.
# boot: GUEST_CPUS=2
# shellcheck disable=SC2154 # run sets variables

load ../common
load ../recording

setup() {
    in_guest || fail "this locks the kernel down: run it with scripts/test guest"
    common_setup
}

# Securityfs stays unmounted for swtrace, as it is in a container.
lock_down() {
    mount -t securityfs none /sys/kernel/security
    grep -qF "[$1]" /sys/kernel/security/lockdown || echo "$1" >/sys/kernel/security/lockdown
    assert_contains "$(</sys/kernel/security/lockdown)" "[$1]"
    umount /sys/kernel/security
}

hooks_of() {
    swtrace dump --format jsonl "$@" >hooks && wc -l <hooks
}

@test "in integrity mode, which Secure Boot sets, everything is recorded" {
    lock_down integrity
    run -0 swtrace record -e user,sched:wide,tprof,syscall/getppid,fault,irq --lane usdt -F 200 \
        --metrics page-faults --function "$PROGRAMS/probed:shape_empty" \
        --usdt "$PROGRAMS/probed:shop:text" -- sh -ec "$WRITER; cd $PROGRAMS
            ./probed shapes; ./probed usdt; ./kernel_work calls"
    refute_contains "$output" without
    assert_whole 1000
    assert_equal "$(hooks_of --major function) $(hooks_of --major probe)" '2 2'
    assert_between "$(hooks_of --name syscall/getppid)" 100 110
    assert_between "$(hooks_of --major sched)" 5 100000
    assert_between "$(swtrace tprof --format jsonl | jq -s 'map(select(.symbol == "main").total_ticks) | add')" 1 100000
    run -0 swtrace doctor
    assert_contains "$output" 'Recording works.'
}

@test "in confidentiality mode a command's markers are recorded, and the rest is named with the cause" {
    lock_down confidentiality
    run -0 swtrace record -- "$WRITER" -t 2
    assert_matches "$output" 'recording markers only, without tprof, sched; .*kernel lockdown in confidentiality mode'
    assert_whole 2000 direct=2000
    run -0 env SUDO_UID=65534 SUDO_GID=65534 swtrace record -o /tmp/users.nrm2 -- "$WRITER-static"
    verify /tmp/users.nrm2
    assert_counts kept=1000 lost=0 late=0
    assert_no_facility
}

@test "in confidentiality mode, whatever needs BPF is refused with that cause" {
    lock_down confidentiality
    local words
    for words in "record -p $$" 'record -a' 'record -e sched -- true' init; do
        # shellcheck disable=SC2086 # several words
        run -1 swtrace $words
        assert_contains "$output" 'kernel lockdown in confidentiality mode'
        refute_contains "$output" CAP_
    done
    run -0 swtrace doctor
    assert_matches "$output" 'note +privileges .*kernel lockdown.*Recording works, for markers only'
}
