#!/usr/bin/env bats
# calls, stats and filter, and marks in dump, on made-up traces.
# bats file_tags=host
# shellcheck disable=SC2154 # bats sets stderr

load ../common
load ../intervals

@test "calls draws each thread's tree, marks recursion and ends with the open stacks" {
    script +draw tid=101 +work -work tid=100 +child +draw value=-2 call=2 return=2 -draw exit
    run -0 swtrace calls
    assert_equal "$output" "\
# Calls of thread 100 (app) of process 100
      SECONDS  DURATION      SELF  NAME
  0.000001000   8.00 us   3.00 us  draw  [end not seen: the thread ended]  at app.c:1
  0.000004000   5.00 us   2.00 us  | child  [end not seen: the thread ended]  at app.c:3
  0.000005000   3.00 us   2.00 us  | | draw  [recursion 1]  at app.c:1
  0.000006000   1.00 us   1.00 us  | | | open (syscall) = -2

# Calls of thread 101 of process 100
      SECONDS  DURATION      SELF  NAME
  0.000002000   1.00 us   1.00 us  work  at app.c:2

# Stack of thread 100 (app) of process 100 when it ended at 0.000009000, innermost first
     1  open for 5.00 us  child  at src/app.c:3
     0  open for 8.00 us  draw  at src/app.c:1"
}

@test "calls limits depth and duration, and selects by name, thread and time" {
    script +a +b +c -c -b +d wait=50000 -d -a tid=101 +e -e
    assert_equal "$(shape --depth 2)" "0:a 1:b 1:d 0:e"
    assert_equal "$(shape --min-duration 10us)" "0:a 1:d"
    assert_equal "$(shape --name '[cd]')" "2:c 1:d"
    assert_equal "$(shape --tid 101)" "0:e"
    assert_equal "$(shape --from 10us --to 20us)" "0:a/stop 1:d/stop"
}

@test "--fold joins repeated calls that did the same, however many" {
    script +main repeat=100000 +get +parse -parse +parse -parse -get again +get +miss -miss -get -main
    assert_equal "$(rows calls '\(.name)x\(.count)=\(.duration_ns)' --fold --name get,parse,miss)" \
        "getx100000=500000000 parsex200000=200000000 getx1=3000 missx1=1000"
    assert_contains "$(swtrace calls --fold)" "| get  x100,000, mean 5.00 us"
}

@test "a long listing has every end, and keeps its threads apart, in flat memory" {
    script +main tid=101 +main repeat=400000 tid=100 +a -a tid=101 +b -b again -main tid=100 -main
    (ulimit -d 80000 && swtrace calls >listing)
    assert_equal "$(awk '/^ +[0-9]/ { print $6 == "|" ? $7 : $6 "=" $2 }' listing | uniq -c | xargs)" \
        "1 main=1.60 400000 a 1 main=1.60 400000 b"
    TMPDIR=/nowhere run -1 --separate-stderr swtrace calls --name b,main
    assert_contains "$stderr" "set TMPDIR"
}

@test "a closed pipe ends calls quietly" {
    script repeat=100000 +a -a again
    swtrace calls 2>errors | head -1 >first
    assert_equal "${PIPESTATUS[0]} $(<errors)" "0 "
}

@test "stats counts recursion once, also below a call that never ends" {
    script +f +g +f -f -g -f
    assert_equal "$(rows stats '\(.name) \(.count) \(.total_ns) \(.self_ns) \(.min_ns) \(.max_ns)')" \
        "f 2 5000 3000 1000 5000 g 1 3000 2000 3000 3000"
    script +f +f +f -f -f
    assert_equal "$(rows stats '\(.count) \(.total_ns) \(.open)')" "2 3000 1"
}

@test "stats gives percentiles and a histogram" {
    script repeat=98 +f -f again +f wait=9000 -f +f wait=999000 -f
    assert_equal "$(rows stats '\(.p50_ns) \(.p99_ns) \(.max_ns) \(.mean_ns)')" "1000 10000 1000000 11080"
    run -0 swtrace stats
    assert_matches "$output" " 100  1.11 ms  1.11 ms  1.00 us  1.00 us  10.0 us  1.00 ms  █ +▁ +▁  f"
    assert_matches "$output" "1.00 us \.\. 1.54 us +98  (█){48}"
}

@test "stats adds up metrics, and those of a recursive call once" {
    script metric=10 +f metric=12 +f metric=15 -f metric=20 -f +f metric=21 -f
    assert_equal "$(rows stats '\(.metric_page_faults)')" 11
    assert_contains "$(swtrace stats)" PAGE_FAULTS
}

@test "stats counts plain hooks by code, and events and counters by name" {
    script hook=1 hook=1 hook=2 counter=queue event=x dispatch=5
    assert_equal "$(rows stats '\(.name)=\(.count):\(.total_ns)')" \
        "0x77/0x1=2:null 0x77/0x2=1:null event=1:null queue=1:null"
    assert_equal "$(counts --major sched)" "sched/dispatch=1+0"
}

@test "--baseline puts the largest change first, and shows what is new or gone" {
    script +same -same +slower -slower +removed wait=1000 -removed
    mv swtrace.nrm2 before.nrm2
    script +added -added +same -same +slower wait=4000 -slower
    assert_equal "$(rows stats '\(.name):\(.baseline_total_ns)>\(.total_ns)' --baseline before.nrm2)" \
        "slower:1000>5000 removed:2000>null added:null>1000 same:1000>1000"
    run -0 swtrace stats --baseline before.nrm2 --name slower,removed,added
    assert_matches "$output" "5.00 us +\+400% .* slower.* gone .* removed.* new .* added"
    refute_contains "$output" same
    run -1 swtrace stats --baseline missing.nrm2
}

@test "a name stays text in a terminal and in a spreadsheet" {
    name=$'=cmd|"a",\e[2J\n'
    script "+$name" "-$name" "+$name"
    for command in calls stats; do
        refute_contains "$(checked swtrace $command)" $'\e'
        assert_equal "$(swtrace $command --format csv | python3 -c '
import csv, sys
print(next(csv.DictReader(sys.stdin))["name"])')" "'=cmd|\"a\",\\x1b[2J\\n"
    done
}

@test "a name that matches nothing is an error with the nearest names" {
    script +request -request
    echo precious >out.nrm2
    for command in calls stats "filter -o out.nrm2"; do
        # shellcheck disable=SC2086 # the command has options
        run -1 swtrace $command --name reqest
        assert_contains "$output" "'reqest' matches nothing in swtrace.nrm2; the nearest names are request"
    done
    assert_equal "$(<out.nrm2)" precious
}

@test "a trace without intervals says how to get some, and wrong options are refused" {
    script hook=1
    run -0 swtrace calls
    assert_contains "$output" "holds no intervals; add markers"
    for options in "--between 0x77/1" "--between 0x77 0x78" "--between user/1 0x77/2" "--depth 0"; do
        # shellcheck disable=SC2086 # several words
        run -2 swtrace calls $options
    done
    run -2 swtrace filter
}

@test "a hook of --between that never occurs is named, and so are limits that leave nothing" {
    script +f hook=1 hook=2 -f
    run -0 swtrace stats --between 0x77/1 0x77/2
    refute_contains "$output" warning
    run -1 swtrace stats --between 0x77/1 0x77/3
    assert_contains "$output" "--between found no hook 0x77/0x3"
    refute_contains "$output" "no hook 0x77/0x1"
    run -0 swtrace calls --min-duration 5s
    assert_contains "$output" "leave out every selected interval"
}

@test "dump words marks, locks and probes, and selects them by name" {
    script +load value=-3 counter=queue event=12 value=7 async=job out value=0xA0 lock value=16 locked \
        probe=db:hit begin=step end -load
    assert_equal "$(swtrace dump --major mark,pthread,probe | tail -n +4 | tr -s ' ' | cut -d ' ' -f 7-)" "\
load begins at src/app.c:1
queue = -3 at src/app.c:2
event -3 \"12\" at src/app.c:3
job begins with ID 7 at src/app.c:4
flow flows out with ID 7 at src/app.c:5
pthread_mutex_lock begins on 0xa0 at src/app.c:6
pthread_mutex_lock returns 16 at src/app.c:6
db:hit 16
step begins at src/app.c:7
mark/end ends
load ends at src/app.c:1"
    assert_equal "$(rows dump '\(.name) \(.kind) \(.file) \(.line) \(.buffers)' --name 'ev*,db:*')" \
        'event event src/app.c 3 [{"text":"12"}] db:hit probe null null []'
}

@test "filter without a selection keeps every hook, companion and total" {
    for story in story troubled; do
        "$PROGRAMS/make_trace" $story >whole.nrm2
        swtrace filter -o - - <whole.nrm2 >copy.nrm2
        assert_equal "$(checked swtrace dump copy.nrm2 2>&1)" "$(checked swtrace dump whole.nrm2 2>&1)"
    done
}

@test "filter keeps both ends of the intervals that a name selects" {
    script begin=keep begin=drop end probe=db:query__start call=0 return=0 probe=db:query__done end +drop -drop
    swtrace filter --name keep,db:query,read -o part.nrm2
    assert_equal "$(shape part.nrm2)" "0:keep 1:db:query 2:read"
    assert_equal "$(rows calls '\(.duration_ns) \(.line)' --name keep part.nrm2)" "7000 1"
}

@test "filter by name keeps no other name, however many come first" {
    local name
    for name in a b c d e; do
        script +a +b +c +d +e +f +g +h -h -g -f -e -d -c -b -a
        swtrace filter --name $name -o part.nrm2
        assert_equal "$(counts part.nrm2)" "$name=1+0"
    done
}

@test "filter by time gives a small, complete trace with the names and losses that bear on it" {
    script repeat=10000 +f -f again wait=1000000 lost
    swtrace filter --from 10.0005ms --to 10.1005ms -o part.nrm2
    assert_equal "$(counts part.nrm2)" "f=50+0"
    assert_equal "$(rows info '\(.complete) \(.lost)' part.nrm2)" "true 0"
    assert_between "$(stat -c %s part.nrm2)" 1 8000
    swtrace filter --to 20.5ms -o part.nrm2
    assert_equal "$(rows info '\(.lost)' part.nrm2)" 5
}

@test "filter by time keeps the intervals that are open at its start, also those that span it" {
    script +old -old +main value=7 async=job tid=101 +wait call=0 tid=100 +early wait=20000 \
        -early +inner -inner wait=20000 -main done=job tid=101 return=0 -wait
    local window=(--from 15us --to 40us) row='\(.name)@\(.start_ns):\(.duration_ns)\(.ended_by)'
    swtrace filter "${window[@]}" -o part.nrm2
    assert_equal "$(counts part.nrm2)" "early=1+0 inner=1+0 job=0+1 main=0+1 read=0+1 wait=0+1"
    assert_equal "$(rows calls "$row" part.nrm2 | xargs -n1 | sort)" \
        "$(rows calls "$row" "${window[@]}" | xargs -n1 | sort)"
    swtrace filter "${window[@]}" --name main -o part.nrm2
    assert_equal "$(counts part.nrm2)" "main=0+1"
    swtrace filter --from 10us --to 12us --tid 101 -o part.nrm2
    assert_equal "$(shape part.nrm2)" "0:wait/stop 1:read/stop"
}

@test "filter by time does not mend an interval that an earlier loss has cut" {
    script +cut lost wait=20000 tid=101 +other -other tid=100 -cut
    swtrace filter --from 15us -o part.nrm2
    assert_equal "$(counts part.nrm2)" "cut=0+1 other=1+0"
}

@test "filter writes the number of metrics, with the time, into its headers" {
    script metric=5 +f -f
    swtrace filter -o part.nrm2
    assert_equal "$(od -An -tu4 -j56 -N4 part.nrm2 | xargs)" 2
}

@test "filter refuses to write over its input, and reports a full disk" {
    script +f -f
    run -1 swtrace filter -o swtrace.nrm2
    assert_equal "$(counts)" "f=1+0"
    run -1 swtrace filter -o /dev/full
    assert_contains "$output" "No space left"
}
