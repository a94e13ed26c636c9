# For tests that change the guest under a recording; load it after `common` and `recording`.
# shellcheck shell=bash disable=SC2154 # verify sets the counts

CPUS=/sys/devices/system/cpu

setup() {
    in_guest || fail "this changes the whole machine: run it with scripts/test guest"
    common_setup
}

# set_cpus 0|1 NUMBER...
set_cpus() {
    local cpu
    for cpu in "${@:2}"; do
        echo "$1" >"$CPUS/cpu$cpu/online"
    done
}

# Nothing else in the guest uses BPF, and a link keeps its program.
no_bpf_left() {
    [[ ! $({ seq -f 'prog_id: %g' 20000 && seq -f 'map_id: %g' 20000; } | checked "$PROGRAMS/attached") ]]
}

assert_nothing_attached() {
    wait_until no_bpf_left && refute_contains "$(</proc/self/mounts)" "$SWTRACE_DIR"
}

# assert_all_counted WRITTEN: in swtrace.nrm2, which has only the writer's hooks.
assert_all_counted() {
    verify swtrace.nrm2 && assert_counts late=0 complete=1 && ((kept > 0)) &&
        assert_equal $((kept + lost)) "$1"
}

# rows FILTER OPTION...
rows() {
    checked swtrace dump --format jsonl "${@:2}" | jq -cs "$1"
}
