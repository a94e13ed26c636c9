# Markers that record nothing, and a recorder that has nothing to record.
# shellcheck shell=bash disable=SC2154 # in_turns sets the variables
idle() { "$PROGRAMS/marker" hook 20000000 9; }
lttng_idle() { ! have_lttng || "$PROGRAMS/lttng" hook 20000000 9; }
in_turns 7 idle lttng_idle
row "a hook, nothing attached" "$idle" "disabled LTTng-UST" "$lttng_idle" ns at-most 1

# Another process is recorded through the same library, and does nothing.
sleep 600 &
sleeper=$!
trap 'kill $sleeper' EXIT
start_recorder -p $sleeper --trigger 'span:*>1s' --trigger crash
spans=("$PROGRAMS/marker" span 50000 5)
container=(unshare --pid --fork --mount-proc --net --ipc --uts "$PROGRAMS/confined")
counter() { "$PROGRAMS/counter" counter 50000 5; }
outside() { "${spans[@]}"; }
confined() { "$PROGRAMS/confined" "${spans[@]}"; }
contained() { "${container[@]}" "${spans[@]}"; }
cut_off() { SWTRACE_DIR=/nowhere "${container[@]}" "${spans[@]}"; }
in_turns 5 counter outside confined contained cut_off
row "a span outside the scope" "$outside" "counter read" "$counter" ns at-most 1
row "the same under a seccomp filter" "$confined" "counter read" "$counter" ns at-most 1
row "the same in a container that has \`/run/swtrace\`" "$contained" "counter read" "$counter" ns at-most 1
row "the same in a container without it" "$cut_off" "counter read" "$counter" ns at-most 1

mapfile -t recorders < <(echo "$RECORDER" && pgrep -f "/swtrace-guard $SWTRACE_DIR/")
resting() {
    local before
    before=$(cpu_time "${recorders[@]}")
    sleep 2
    calculate "($(cpu_time "${recorders[@]}") - $before) / 2e9 * 100"
}
in_turns 5 resting
stop_recorder
row "an idle flight recorder, of one CPU" "$resting" limit 0.3 % at-most 1
