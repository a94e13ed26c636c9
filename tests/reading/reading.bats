#!/usr/bin/env bats
# The reading commands, on the made-up traces of tests/programs/reading/make_trace.c.
# bats file_tags=host
# shellcheck disable=SC2154 # `run --separate-stderr` sets $stderr

load ../common

setup() {
    common_setup
    "$PROGRAMS/make_trace" story >swtrace.nrm2
}

# selected OPTION...: the names of the hooks that dump gives, on one line.
selected() {
    checked swtrace dump --format jsonl "$@" | jq -r .name | paste -sd ' '
}

# spoil OFFSET: changes one byte of the trace.
spoil() {
    printf '\252' | dd of=swtrace.nrm2 bs=1 seek="$1" conv=notrunc status=none
}

section_offset() {
    grep -abo NRM2 swtrace.nrm2 | sed -n "$(($1 + 1))s/:.*//p"
}

@test "dump lists every CPU's hooks on one timeline, in plain words" {
    run -0 --separate-stderr swtrace dump
    assert_matches "$stderr" '^swtrace: warning: no name for 2 addresses in /usr/bin/server: [^:]*$'
    assert_contains "${lines[0]}" "nanoseconds (1,000,000,000 ticks per second)"
    assert_contains "${lines[1]}" "2,500,000,000 cycles per second"
    assert_matches "$output" "
  0.000001000    0  server +100 +100  sched/wakeup +wakes server \[101\], which is new
  0.000002000    1  server +100 +101  0x77/0x1 +42 0xffffffffffffffff
  0.000003000    0  server +100 +100  tprof/user +at 0x400123[^
]*
  0.000004000    1  server +100 +101  0x78/0x80000002 +exit 0x400200"
    assert_contains "$output" " -0.000000500    0  server               100      100  mte/name"
}

@test "JSON lines and CSV carry the documented keys and exact numbers" {
    run -0 swtrace dump --format jsonl --major 0x77 --minor 1
    assert_contains "$output" '{"ts":5000002000,"cpu":1,"pid":100,"tid":101,"major":119,"minor":1,'
    assert_contains "$output" '"values":[42,18446744073709551615],"buffers":[],"file":null,"line":null'
    run -0 swtrace dump --format csv --major 0x77 --minor 1
    assert_matches "${lines[0]}" '^ts,cpu,pid,tid,major,minor,name,values,buffers,file,line,'
    assert_contains "${lines[1]}" '5000002000,1,100,101,119,1,"0x77/0x1","[42,18446744073709551615]"'
    assert_equal "${#lines[@]}" 2
}

@test "every byte survives in a buffer, as text or as hexadecimal" {
    run -0 swtrace dump --format jsonl --major 0x77 --minor 2
    jq -e '.buffers == [{text: "é \"a\",\n\u001b"}, {hex: "00ff"}, {text: ""}]' <<<"$output"
    "$PROGRAMS/make_trace" bytes >bytes.nrm2
    swtrace dump --format jsonl --major user bytes.nrm2 >rows
    jq -es 'length == 256 and all(.minor as $byte | .buffers[0] |
        if .text then .text | explode == [120, $byte, 61]
        else .hex == "78" + ([$byte / 16, $byte % 16 | floor | "0123456789abcdef"[.:. + 1]] | add) + "3d"
        end)' rows
    swtrace dump --format csv --major user bytes.nrm2 | grep -o '\[{.*}\]' | sed 's/""/"/g' >cells
    assert_equal "$(jq -c . cells)" "$(jq -c .buffers rows)"
}

@test "no control character from a trace reaches the terminal" {
    "$PROGRAMS/make_trace" bytes >bytes.nrm2
    "$PROGRAMS/make_trace" troubled >troubled.nrm2
    for format in text csv jsonl; do
        for file in bytes troubled; do
            swtrace dump --format $format $file.nrm2
            swtrace info --format $format $file.nrm2
        done
    done >all 2>&1
    run -1 env LC_ALL=C grep -aP '[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' all
    iconv -f UTF-8 -t UTF-8 all >/dev/null
    grep -qF '=1+1\x1b[2J\xff' all
    grep -qF '/opt/\x1bplugin.so' all
}

@test "no CSV cell is a formula, whichever separator the spreadsheet expects" {
    "$PROGRAMS/make_trace" bytes >bytes.nrm2
    { swtrace dump --format csv && swtrace dump --format csv bytes.nrm2; } >all.csv
    grep -qF ",\"'=1+1" all.csv
    run -1 grep -E '(^|;|,")[" ]*[-=+@]' all.csv
}

@test "each selection option narrows the hooks, and together they all apply" {
    assert_equal "$(selected --major user)" "0x77/0x1 0x78/0x80000002 0x77/0x2"
    assert_equal "$(selected --major 'tprof, 120')" "tprof/user 0x78/0x80000002"
    assert_equal "$(selected --major SCHED --major 0x77 --minor 2)" "sched/wakeup 0x77/0x2"
    assert_equal "$(selected --minor 0x20-0x23,0x80000002)" "tprof/user 0x78/0x80000002"
    assert_equal "$(selected --name 'sched/*,*/user')" "sched/wakeup tprof/user sched/dispatch"
    assert_equal "$(selected --cpu 1)" "0x77/0x1 0x78/0x80000002 0x77/0x2"
    assert_equal "$(selected --tid 101 --cpu 0)" "mte/task mte/name"
    assert_equal "$(selected --pid 100 --major fact,tprof)" "tprof/user"
    assert_equal "$(selected --pid 7)" ""
}

@test "--from and --to include their ends, and keep the names given earlier" {
    assert_equal "$(selected --from 2us --to 4000ns)" "0x77/0x1 tprof/user 0x78/0x80000002"
    assert_equal "$(swtrace dump --format jsonl --from 0.000007 | jq -r .thread)" server
    assert_equal "$(selected --from 1h)" ""
    "$PROGRAMS/make_trace" many 100000 8 4096 >many.nrm2
    assert_equal "$(swtrace dump --format jsonl --from 1010us --to 1035us many.nrm2 | jq '.values[0]')" \
        "$(seq 40000 41000)"
}

@test "hooks of 256 CPUs come out in order, also from a pipe" {
    "$PROGRAMS/make_trace" many 50000 256 1024 | swtrace dump --major user - |
        awk '/0x77/ && ($7 != count++ || $8 != $2) { exit 1 } END { exit count != 50000 }'
}

@test "memory does not grow with the sections of many CPUs" {
    "$PROGRAMS/make_trace" many 3000000 64 1048576 >many.nrm2
    command time -o peak -f %M swtrace info --format jsonl many.nrm2 | jq -e '.majors["0x77"] == 3000000'
    assert_between "$(<peak)" 1 65536
}

@test "info describes a file in each format" {
    run -0 swtrace info swtrace.nrm2
    assert_matches "$output" "command +server --port 80"
    assert_matches "$output" "time unit +nanoseconds"
    assert_matches "$output" "CPU speed +2,500,000,000 cycles per second"
    assert_matches "$output" "complete +yes"
    swtrace info --format jsonl swtrace.nrm2 | jq -e '.hooks == 15 and .lost == 0 and .complete and
        (.wrapped | not) and .majors.sched == 2 and .duration_ns == 8000 and .host == "box"'
    "$PROGRAMS/make_trace" troubled >troubled.nrm2
    run -0 --separate-stderr swtrace info --format csv troubled.nrm2
    assert_matches "${lines[0]}" "^hooks,lost,refused,wrapped,complete,ticks_per_second,"
    assert_matches "${lines[1]}" "^15,1234,3,true,true,1000000000,"
}

@test "every reader warns of losses, and text shows where they were" {
    "$PROGRAMS/make_trace" troubled >swtrace.nrm2
    for reader in "swtrace info swtrace.nrm2" "swtrace dump --format csv" "post -showx" "swtrace dump"; do
        # shellcheck disable=SC2086 # a command and its words
        run -0 --separate-stderr $reader
        for warning in "1,234 hooks were lost" "3 MTE hooks were lost" "a null buffer" \
            "attached late" "5 kernel events" "6 sections" "whole from 0.000002000s"; do
            assert_contains "$stderr" "$warning"
        done
    done
    assert_matches "$output" "0.000005500 +1 [- ]+ lost +\*\*\* hooks lost here: 1,234"
}

@test "a damaged file gives what is intact, the offset and status 3" {
    offset=$(section_offset 2)
    spoil $((offset + 530))
    run -3 --separate-stderr swtrace dump --major user
    assert_contains "$stderr" "offset $offset: the checksum of a section is wrong"
    assert_contains "$output" 0x77/0x2
    refute_contains "$output" 0x77/0x1
    run -3 --separate-stderr swtrace info --format jsonl swtrace.nrm2
    jq -e '.hooks == 13 and .complete == false' <<<"$output"
}

@test "a file without its end is read up to its last whole section" {
    offset=$(section_offset 3)
    truncate -s $((offset + 520)) swtrace.nrm2
    run -3 --separate-stderr swtrace dump
    assert_contains "$stderr" "offset $offset: truncated"
    assert_contains "$stderr" "no end mark"
    assert_contains "$output" 0x77/0x1
}

@test "what cannot be read at all gives status 1 and the cause" {
    : >empty
    echo hello >foreign
    for pair in "empty:the file is empty" "foreign:offset 0: not an NRM2 trace" \
        "absent:No such file" ".:Is a directory" "/dev/zero:not an NRM2 trace"; do
        run -1 --separate-stderr swtrace dump "${pair%%:*}"
        assert_contains "$stderr" "${pair#*:}"
        assert_equal "$output" ""
    done
}

@test "wrong usage gives status 2 and names the option" {
    for option in --format=xml --major=256 --major=nonsense --minor=-1 --cpu=3-1 --pid= '--name=,' \
        --from=soon --bogus; do
        run -2 --separate-stderr swtrace dump "$option"
        assert_contains "$stderr" "${option%=*}"
    done
    run -2 swtrace dump --from 2 --to 1
    run -2 swtrace dump one two
}

@test "a full disk is a failure, and a closed pipe is none" {
    run -1 sh -c 'swtrace dump >/dev/full'
    assert_contains "$output" "No space left"
    "$PROGRAMS/make_trace" many 100000 2 >many.nrm2
    run -0 --separate-stderr bash -o pipefail -c 'swtrace dump many.nrm2 | head -n 1'
    assert_equal "$stderr" ""
}

@test "a long read shows its progress on a terminal only" {
    cat >clock.c <<'END'
#include <time.h>
int clock_gettime(clockid_t id, struct timespec *now)
{
    static long seconds;
    *now = (struct timespec){seconds++};
    return 0;
}
END
    cc -shared -fPIC clock.c -o clock.so
    "$PROGRAMS/make_trace" many 100000 2 >many.nrm2
    slow="env LD_PRELOAD=./clock.so swtrace dump many.nrm2"
    run -0 script -qec "$slow >rows" /dev/null </dev/null
    assert_matches "$output" $'reading, [1-9][0-9]%.*\r\033\\[K$'
    run -0 script -qec "$slow | cat >rows" /dev/null </dev/null
    assert_equal "$output" ""
    run -0 sh -c "$slow >rows"
    assert_equal "$output" ""
}

@test "post -show and -showx write dump's listing to post.show" {
    swtrace dump >expected
    post -show
    cmp post.show expected
    rm post.show
    mv swtrace.nrm2 other.nrm2
    post -r other.nrm2 -showx
    cmp post.show expected
    run -1 post -showx
    cmp post.show expected
}

@test "post does not write over the trace that it reads" {
    cp swtrace.nrm2 post.show
    run -1 post -r post.show -showx
    run -1 post -r - -showx <post.show
    cmp post.show swtrace.nrm2
}

@test "the example turns a trace into CSV, and tells of damage" {
    run -0 "$EXAMPLES/nrm2csv"
    assert_equal "${#lines[@]}" 16
    assert_contains "$output" "5000002000,1,100,101,119,1,42 18446744073709551615"
    truncate -s -1 swtrace.nrm2
    run -3 "$EXAMPLES/nrm2csv"
    run -1 "$EXAMPLES/nrm2csv" absent
}
