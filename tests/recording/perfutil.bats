#!/usr/bin/env bats
# The classic calls. programs/markers/classic.c explains the steps.
# shellcheck disable=SC2154 # verify sets the counts

load ../common
load ../recording

classic() {
    "$PROGRAMS/classic" TraceReset TraceSetScope "$@"
}

@test "one program traces itself and saves every mix of values and buffers" {
    local lane
    for lane in direct usdt; do
        SWTRACE_LANE=$lane classic TraceInit:0 TraceEnable:0x77 TraceOn mixes TraceOff mixes \
            TraceWriteBufferToFile:swtrace.nrm2 TraceTerminate
        assert_equal "$(swtrace dump --major user --format jsonl | jq -c '[.minor, .values, .buffers]')" \
            '[1,[],[]]
[2,[1,2,4294967295],[]]
[3,[],[{"text":"one"},{"text":"second"}]]
[4,[7],[{"text":""},{"hex":"0001ff"}]]
[5,[4660],[]]
[2147483653,[4660],[]]'
        assert_no_facility
    done
}

@test "the classic reader gives the hooks back, without privileges" {
    classic TraceOn TraceEnable:0x77 mixes TraceWriteBufferToFile:trace TraceTerminate
    run -0 as_nobody "$PROGRAMS/classic" Nrm2OpenTraceFile:trace list
    assert_equal "$output" "0x1:
0x2: 1 2 4294967295
0x3: 3'one' 6'second'
0x4: 7 0'' 3''
0x5: 4660
0x80000005: 4660"
    run -0 "$PROGRAMS/classic" Nrm2OpenTraceFile:absent=2
    assert_contains "$output" 'No such file'
}

# bats test_tags=host
@test "the manual's example works" {
    sed -n '/^\.EX/,/^\.EE/{/^\./d;s/\\e/\\/;p}' "$ROOT/man/perfutil.3" >example.c
    # shellcheck disable=SC2046 # several words
    cc -Wall -Werror example.c $(pkg-config --cflags --libs perfutil) -o example
    ./example
    assert_contains "$(swtrace dump --major 0x77 hello.nrm2)" '42 "hello"'
}

@test "the calls switch tracing and report its state, in every mode" {
    local mode
    for mode in 0 1 2; do
        classic TraceSetMode:$mode IsWrapMode=$((mode == 1)) IsContMode=$((mode == 2)) \
            TraceSetName:own.nrm2 TraceInit:1000000 TraceGetName:own.nrm2 \
            TraceQueryMajor:0x77=0 TraceEnable:0x77 TraceQueryMajor:0x77=1 \
            IsTraceOn=0 TraceGetIntervalId=0 write:5 \
            TraceOn IsTraceOn=1 IsTraceActive=1 write:5 TraceDiscard write:100 \
            TraceSuspend IsTraceOn=1 IsTraceActive=0 write:5 TraceResume write:100 \
            TraceDisable:0x77 write:5 TraceEnable:0 write:100 \
            TraceOff IsTraceOn=0 write:5 TraceOn TraceGetIntervalId=2 write:100 \
            TraceWriteBufferToFile:swtrace.nrm2 IsTraceActive=1 TraceOff TraceTerminate
        verify swtrace.nrm2
        assert_counts kept=400 direct=400 first=10 gaps=3 lost=0 complete=1
    done
}

@test "TraceOff completes the named file in wrap and continuous mode" {
    classic TraceSetMode:1 TraceInit:100000 TraceEnable:0x77 TraceOn write:50000 TraceOff TraceReset
    verify swtrace.nrm2
    assert_counts wrapped=1 last=49999 gaps=0 complete=1
    classic TraceInit:0 TraceSetMode:2 TraceSetName:all.nrm2 TraceEnable:0x77 TraceOn write:50000 TraceOff
    verify all.nrm2
    assert_counts kept=50000 lost=0 complete=1
}

@test "TraceOn initializes if need be, and the commands see the same facility" {
    classic SetProfilerRate:300 TraceSetMteSize:1048576 TraceSetSectionSize:131072 TraceOn \
        TraceEnable:255 TraceQueryMajor:0x10=1 TraceEnable:0x77 write:100
    assert_matches "$(swtrace info)" \
        'tracing +on.*3,145,728 bytes a lane .* sections of 131,072.MTE buffers +1,048,576.*300 ticks'
    swtrace get
    assert_whole 100
}

@test "a program traces itself again after TraceTerminate, which disables every code" {
    classic TraceOn TraceEnable:0x77 write:10 TraceTerminate write:10 \
        TraceOn TraceQueryMajor:0x77=0 TraceEnable:0x77 write:10 TraceWriteBufferToFile:swtrace.nrm2
    assert_whole 10 first=20 direct=10
}

@test "TraceReset restores the defaults, which TraceTerminate keeps" {
    classic TraceSetMode:1 TraceSetName:other TraceInit:0 TraceTerminate IsWrapMode=1 TraceGetName:other \
        TraceReset IsWrapMode=0 TraceGetName:swtrace.nrm2 TraceReset
}

@test "the buffers change shape only while tracing is off and they are empty" {
    run -0 classic TraceInit:0 TraceEnable:0x77 TraceOn TraceSetMode:1=16 write:10 TraceOff \
        TraceSetSectionSize:131072=16 TraceDiscard TraceSetMode:1 TraceSetMteSize:1048576 \
        IsWrapMode=1 TraceQueryMajor:0x77=1 TraceGetIntervalId=1 TraceOn write:10 TraceOff
    assert_contains "$output" 'TraceSetMode: this setting can change only while tracing is off'
    assert_whole 10 first=10
}

@test "RcToString explains each failure" {
    run -0 classic TraceOff=2 TraceTerminate=2 TraceSetMode:3=22 TraceSetMteSize:-1=22 TraceSetName:=22 \
        SetProfilerRate:99999999=22 TraceInit:0 TraceInit:0=17 TraceEnable:256=22 TraceSuspend=107 \
        TraceWriteBufferToFile:absent/trace=2 TraceSetScope:2147483647=3
    assert_matches "$output" "TraceOff: there is no facility 'default' .*TraceInit\(\) makes one"
    assert_contains "$output" 'TraceInit: facility default exists already'
    assert_contains "$output" 'TraceEnable: 256 is no major code'
    assert_contains "$output" 'TraceWriteBufferToFile: cannot write absent/trace'
    assert_contains "$output" 'TraceSetScope: there is no process'
    swtrace free
    run -0 as_nobody "$PROGRAMS/classic" TraceSetScope TraceInit:0=1
    assert_matches "$output" 'CAP_SYS_ADMIN.*sudo'
}
