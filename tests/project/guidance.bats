#!/usr/bin/env bats
# What leads a newcomer on: the overview of commands, and the reader that `record` suggests.
# bats file_tags=host
# shellcheck disable=SC2154 # run sets stderr

load ../common

# assert_suggests READER ARGUMENT...: `record ARGUMENT...` suggests READER, which then prints rows.
assert_suggests() {
    run -0 --separate-stderr swtrace record "${@:2}"
    assert_contains "$stderr" "next, try: swtrace $1   # or "
    run -0 --separate-stderr swtrace "$1" --format jsonl
    assert_between "${#lines[@]}" 1 1000000
}

@test "the help groups the commands, the everyday ones first, and each once" {
    run -0 swtrace --help
    assert_matches "${lines[1]}" '^Record.*:$'
    assert_equal "$(awk '/^  / { print $1 }' <<<"$output" | head -3 | xargs)" 'record explain view'
    assert_equal "$(awk '/^  / { print $1 }' <<<"$output" | sort | uniq -d)" ''
    assert_matches "$output" "Performance Inspector's controls[^:]*:.  init "
}

@test "record suggests explain for spans with scheduling" {
    assert_suggests explain -- "$EXAMPLES/slow" sleep
}

@test "record suggests stats for spans without scheduling, and for functions" {
    assert_suggests stats -e mark,tprof -- "$EXAMPLES/slow" sleep
    assert_suggests stats -- "$PROGRAMS/drawing-instrumented" 3
}

@test "record suggests tprof when a program without markers gave only ticks and scheduling" {
    local busy=(awk 'BEGIN { while (i++ < 3e6); }')
    assert_suggests tprof -- "${busy[@]}"
    assert_suggests tprof -z -e tprof -- "${busy[@]}"
}

@test "record suggests dump for numbered hooks, and for kernel events alone" {
    assert_suggests dump -- "$PROGRAMS/writer" -n 10
    assert_suggests dump -e sched -- sleep 0.01
}

@test "record does not read back a trace that went into a FIFO" {
    mkfifo pipe
    background dd if=pipe of=copy.nrm2 status=none
    local reader=$!
    run -0 --separate-stderr swtrace record -o pipe -- "$EXAMPLES/slow" sleep
    refute_contains "$stderr" 'swtrace explain'
    wait "$reader"
    assert_equal "$(swtrace stats --name request --format jsonl copy.nrm2 | jq .count)" 1000
}
