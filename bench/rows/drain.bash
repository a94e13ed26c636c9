# How many busy CPUs one drain can serve. One CPU's load is replayed into the lanes of 127 others.
# shellcheck shell=bash disable=SC2154 # in_turns sets the variables
copies=127

# Sorting in SQLite's library, which has no frame pointers. It is stopped between the rounds.
taskset -c 0 sqlite3 :memory: 'with recursive endless(n) as (select 1 union all select n + 1 from endless)
    select sum((select count(*) from (select distinct random() + n from generate_series(1, 100000))))
    from endless' &
worker=$!
trap 'kill -KILL $worker; [[ ! ${RECORDER-} ]] || kill -CONT "$RECORDER"' EXIT
kill -STOP $worker
rm -f recorder.log
pretend_cpus $(($(nproc --all) + copies)) swtrace record -s 2M -p $worker >/dev/null 2>recorder.log &
RECORDER=$!
await grep -q 'Ctrl-C stops' recorder.log

# The percent of a CPU that the recorder takes, for as long as all of those CPUs are busy.
load() {
    local worked recorded
    worked=$(cpu_time $worker) recorded=$(cpu_time "$RECORDER")
    kill -STOP "$RECORDER"
    kill -CONT $worker
    sleep 0.2
    kill -STOP $worker
    sleep 0.02
    nsenter --mount --target "$RECORDER" "$PROGRAMS/replay" "record-$RECORDER" "$(nproc --all)"
    kill -CONT "$RECORDER"
    sleep 0.25
    calculate "100 * ($(cpu_time "$RECORDER") - $recorded) / ($(cpu_time $worker) - $worked)"
}
# The first rounds touch each page of the drain's lanes for the first time.
in_turns 20 load
in_turns 9 load
stop_recorder
RECORDER=
grep -q ', 0 lost' recorder.log || { cat recorder.log >&2 && false; }
expect "the replay" "$(swtrace dump --major tprof --no-translate --format csv 2>/dev/null | cut -d, -f2 | sort -u | grep -c '^[0-9]')" $((copies + 1))
row "the recorder, for 128 busy CPUs" "$load" "one CPU" 100 % at-most 1
rm swtrace.nrm2
