#!/usr/bin/env bats
# Applications that make a tracer's life hard. Each runs as it does untraced, each of its hooks is
# accounted for, and nothing stays attached. programs/faults/unruly.c has the habits.
# shellcheck disable=SC2016,SC2154 # other shells expand these variables; audit sets the counts

load ../common
load ../recording
load ../ordeal

# under COMMAND...: the plain habit, run by that command.
under() {
    survives "$@" plain 6000
    assert_nothing_left
}

@test "a daemon that closes every descriptor" { habit daemon 6000; }
@test "vfork and exec from a thread, while another writes" { habit spawn 20; }

@test "hooks from the child of vfork do no harm, and through the trap are its own" {
    local way
    untraced "$UNRULY" borrow 2
    # shellcheck disable=SC2153 # ordeal.bash sets it
    for way in "${WAYS[@]}"; do
        clear_run
        record_by "$way" -s "$(sized 16M 1M)" -- "${OBSERVED[@]}" "$UNRULY" borrow 2
        [[ $way != usdt ]] || assert_accounted ledger swtrace.nrm2
    done
    assert_nothing_left
}

@test "hooks from constructors, destructors and ending threads" { habit edges 50; }
@test "a plug-in that comes and goes" { habit plugins 20 "$PROGRAMS/plugin_unruly.so"; }
@test "two copies of the library take turns" { habit plugins 10 "$PROGRAMS/plugin_unruly-static.so"; }

@test "reloading a copy of the library leaves no memory and no shared mapping" {
    habit reloads 2 "$PROGRAMS/plugin_unruly-static.so"
}

@test "entering a seccomp filter that kills for prctl, with SWTRACE_LANE=usdt" {
    INDIRECT=direct survives env SWTRACE_LANE=usdt "$UNRULY" no-prctl 2000
    assert_nothing_left
}

@test "entering a seccomp filter that kills for bpf" { habit no-bpf 6000; }
@test "starting under a seccomp filter that kills for bpf" {
    INDIRECT=direct under "$PROGRAMS/confine" kill "$UNRULY"
}

@test "without glibc's restartable sequences" {
    INDIRECT='direct shared' under env GLIBC_TUNABLES=glibc.pthread.rseq=0 "$UNRULY"
}

@test "in a time namespace" {
    under sh -c '[ "$(id -u)" = 0 ] || user=--map-root-user
        exec unshare $user --time --monotonic 5000 --fork "$0" "$@"' "$UNRULY"
}

# bats test_tags=host
@test "under the address sanitizer" { under "$UNRULY-address"; }
# bats test_tags=host
@test "under the thread sanitizer" { under setarch -R "$UNRULY-thread"; }

# bats test_tags=host
@test "under valgrind, where only a recorder without root gets the hooks" {
    local command=(valgrind -q --error-exitcode=1 "$UNRULY" plain 500)
    untraced "${command[@]}"
    record_by direct -- "${OBSERVED[@]}" "${command[@]}"
    assert_contains "$(<errors)" 'a program under valgrind'
    clear_run
    record_by shared -- "${OBSERVED[@]}" "${command[@]}"
    assert_accounted ledger swtrace.nrm2
    assert_nothing_left
}

# bats test_tags=host
@test "under gdb, which steps through hooks" {
    # Untraced, the same steps end elsewhere, so what gdb prints is set aside.
    printf '%s\n' 'set logging redirect on' 'set logging file /dev/null' 'set logging enabled on' \
        'break write_some' run delete 'stepi 800' continue >steps
    under gdb -nx -batch-silent -return-child-result -readnever -x steps --args "$UNRULY"
}

# bats test_tags=host
@test "a flood, through lanes of any size" {
    local total=0 round=0 way count sizes=(32M 16M 32M 3M 32M 16M 32M 256K)
    # Trapped hooks cost thirty times as much.
    local ways=("${WAYS[@]}" direct shared direct shared direct)
    untraced "$UNRULY" plain 1000
    while ((total < SOAK_HOOKS || round < ${#WAYS[@]})); do
        way=${ways[round++ % ${#ways[@]}]}
        count=$((SOAK_HOOKS < 20000000 ? SOAK_HOOKS / 4 : 5000000))
        [[ $way != usdt ]] || count=$((count / 30))
        clear_run
        record_by "$way" -s "${sizes[RANDOM % ${#sizes[@]}]}" -- "${OBSERVED[@]}" "$UNRULY" plain $count
        assert_accounted ledger swtrace.nrm2
        total=$((total + kept))
    done
    assert_nothing_left
}
