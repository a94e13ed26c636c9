#!/usr/bin/env bats
# What users type and pipe in: times, counts, lists of processes and compressed files.
# bats file_tags=host
# shellcheck disable=SC2154 # bats sets $stderr

load ../common
load ../recording

@test "a time has any usual unit, and may have several parts" {
    swtrace record -q -e 0x77 -- "$WRITER" -n 1
    local pair
    # --from may equal --to but not pass it, so two texts that pass both ways are the same time.
    for pair in 1h30m=5400 '1h 30min=5400' 10sec=10 '2 minutes=120' 500msec=.5 5µs=5000ns \
        5μs=5000ns 1m0.5s=60500ms 1d1h=25h ' 3 S =3'; do
        swtrace dump --from "${pair%=*}" --to "${pair#*=}" >/dev/null
        swtrace dump --from "${pair#*=}" --to "${pair%=*}" >/dev/null
    done
    run -2 swtrace dump --from 1h30m1ns --to 5400
    for pair in 1h30 30m1h 1s1s '1 2' 1.2.3s 5x ms '' -1s 1e3 0x10 999999d; do
        run -2 swtrace dump --from "$pair"
        assert_contains "$output" 'takes a time such as'
    done
}

@test "a rate has thousands and hertz, on the command line and in a configuration" {
    local pair
    for pair in 1k=1000 1.1k=1100 '2 kHz=2000' 99Hz=99 0x10=16; do
        swtrace init --pid $$
        swtrace setrate "${pair%=*}"
        assert_equal "$(swtrace info --format jsonl | jq .rate)" "${pair#*=}"
        swtrace free
    done
    printf '%s\n' 'rate = 1.5k' 'duration = 1h 30m' 'sections = 1k' 'max-size = 1 Gi' >c.ini
    swtrace record -q --config c.ini -- true
    assert_contains "$(swtrace dump --major fact)" 1500
    for pair in 1.5 1.0005k 0k 5G k 1kk; do
        run -2 swtrace record -F "$pair" -- true
        assert_contains "$output" '-F takes a whole number'
    done
}

@test "a span trigger takes >= as well as >" {
    swtrace record -q --trigger 'span:request >= 5ms' -e mark -- "$EXAMPLES/slow" >/dev/null
    assert_contains "$(swtrace info swtrace.1.nrm2)" 'span:request >= 5ms'
    run -0 swtrace record --trigger 'span:request>=1h' -e mark -- "$EXAMPLES/slow"
    assert_contains "$output" 'no trigger fired'
}

# waiting_writer NAME COUNT: writes so many hooks once a line comes through the FIFO of that name.
waiting_writer() {
    mkfifo "$1"
    # shellcheck disable=SC2016 # for that shell
    background sh -c 'read -r _ <"$1"; exec "$0" -n "$2" >/dev/null' "$WRITER" "$@"
}

@test "-p takes several processes, records all of them and ends with the last" {
    local form one two recorder
    mkdir bin
    # shellcheck disable=SC2016 # this ssh runs the far end here
    printf '#!/bin/bash\nexec sh -c "${*: -1}"\n' >bin/ssh
    chmod +x bin/ssh
    PATH=$PWD/bin:$PATH
    for form in '-p ONE -p TWO' '-p ONE,TWO,ONE' '--config c.ini' '--target ssh://target -p ONE -p TWO'; do
        rm -f one two other errors
        waiting_writer one 10 && one=$!
        waiting_writer two 200 && two=$!
        waiting_writer other 3000
        printf 'pid = %s\n' "$one" "$two" >c.ini
        form=${form//ONE/$one}
        # shellcheck disable=SC2086 # several words
        background swtrace record -e 0x77 ${form//TWO/$two} 2>errors
        recorder=$!
        wait_until grep -q 'Ctrl-C stops' errors
        echo >other
        echo >one
        wait "$one"
        sleep 0.1
        echo >two
        wait "$recorder"
        assert_equal "$(swtrace dump --major 0x77 --format jsonl | wc -l)" 210
        assert_contains "$(swtrace info swtrace.nrm2)" "processes $one,$two and their descendants"
    done
    run -1 swtrace record -p $$,2147483647
    assert_contains "$output" 'there is no process 2147483647'
    run -2 swtrace record -p "$(seq 128)"
    assert_contains "$output" 'at most 127 processes'
}

@test "init takes several processes, and info lists them" {
    background sleep 60
    swtrace init --pid $$ --pid $!
    assert_contains "$(swtrace info)" "processes $$,$! and their descendants"
    assert_equal "$(swtrace info --format jsonl | jq -r .scope_pids)" "$$,$!"
}

@test "the recorder raises its limit on descriptors, and the command gets the original one" {
    run -0 --separate-stderr prlimit --nofile=12:500 swtrace record -q -- sh -c 'ulimit -Sn; ulimit -Hn'
    assert_equal "${lines[*]}" '12 500'
    prlimit --nofile=12:500 swtrace init --pid $$
    assert_matches "$(<"/proc/$(pgrep -f "^swtrace init --pid $$\$")/limits")" 'open files +500 +500'
}

@test "a command that reads the default trace says that it leaves a pipe alone" {
    swtrace record -q -e 0x77 -- "$WRITER" -n 1
    local command
    for command in dump stats calls tprof explain view export post 'filter -o part.nrm2'; do
        run sh -c "echo | swtrace $command 2>&1 >/dev/null"
        assert_contains "$output" 'reading swtrace.nrm2, not the pipe on standard input; name -'
    done
    assert_equal "$(echo | checked swtrace dump swtrace.nrm2 2>&1 >/dev/null)" ''
    assert_equal "$(checked swtrace dump </dev/null 2>&1 >/dev/null)" ''
}

@test "a compressed file is named as such, with a command that reads it" {
    swtrace record -q -z -- "$WRITER" -n 5
    local program expected
    expected=$(swtrace dump swtrace.nrm2)
    for program in gzip xz zstd; do
        $program <swtrace.nrm2 >"it's packed"
        run -1 swtrace dump "it's packed"
        assert_contains "${lines[0]}" "it is compressed with $program"
        assert_equal "$(sh -c "${lines[1]}")" "$expected"
        run -1 sh -c "$program <swtrace.nrm2 | swtrace stats -"
        assert_contains "$output" "$program -dc | swtrace stats -"
    done
    run -1 swtrace export -o out.json "it's packed"
    assert_contains "${lines[1]}" '| swtrace export -o OUTPUT -'
}

@test "=> in a trigger is refused at once" {
    run -2 swtrace record --trigger 'span:request=>5ms' -- true
    assert_contains "$output" 'has => where >= is meant'
}
