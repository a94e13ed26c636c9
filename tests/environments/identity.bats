#!/usr/bin/env bats
# Names and probes come from the file that a process really mapped, and from any thread that is left.
# shellcheck disable=SC2016,SC2154 # the quoted commands run elsewhere; bats sets stderr

load ../common
load ../recording

SERVER=$PROGRAMS/deployed-archive

count() {
    checked swtrace stats --format jsonl |
        jq -s --arg name "$1" 'map(select(.name == $name).count) | add // 0'
}

# assert_sampled KEY SYMBOL: the profile has it. It ran for a fifth of a second at least.
assert_sampled() {
    assert_between "$(checked swtrace tprof --format jsonl |
        jq -s --arg key "$1" --arg symbol "$2" 'map(select(.symbol == $symbol)[$key]) | add // 0')" 10 10000
}

# mount_image NAME: a container's root, over the folder `image`.
mount_image() {
    mkdir -p "$1" "$1.upper" "$1.work"
    mount -t overlay overlay -o "lowerdir=$WORK/image,upperdir=$WORK/$1.upper,workdir=$WORK/$1.work" "$1"
}

@test "containers of one image, and the image itself, write each hook once" {
    mkdir image
    cp "$SERVER" image/server
    mount_image one
    mount_image two
    mount_image three
    run -0 swtrace record -e mark --lane usdt --function "$WORK/one/server:serve_request" \
        --function "$WORK/two/server:serve_request" --function server:serve_request -- \
        sh -c 'for root in one two three image; do $root/server 100; done'
    refute_contains "$output" warning
    assert_equal "$(count request) $(count serve_request)" "400 400"
}

@test "a file with two names gets the probes that are asked for under either" {
    cp "$SERVER" one
    ln one two
    run -0 swtrace record -e mark --function ./one:serve_request --usdt ./two:shop:sold -- \
        sh -c './one 10; ./two 10'
    refute_contains "$output" warning
    assert_equal "$(count serve_request) $(count shop:sold)" "10 20"
}

@test "overwriting a file in one container leaves the others their probes" {
    mkdir image
    cp "$SERVER" image/server
    mount_image one
    mount_image two
    start_writer sh -c 'one/server; exec two/server'
    start_recorder -p "$STARTED" -e mark --lane usdt
    quit_writer
    await_answer
    cp "$PROGRAMS/canary" one/server
    one/server
    write_batch
    quit_writer
    wait "$RECORDER"
    assert_equal "$(count request) $(swtrace info --format jsonl swtrace.nrm2 | jq .late)" "100 0"
}

@test "a file that has been copied up keeps its markers and names, before its start or after" {
    mkdir image
    cp "$SERVER" image/before
    cp "$SERVER" image/after
    mount_image root
    chmod 700 root/before
    run -0 swtrace record -e mark --function serve_request -- root/before 100
    assert_equal "$(count request) $(count serve_request)" "100 100"

    start_writer root/after
    chmod 700 root/after
    start_recorder -p "$STARTED" -e mark --function serve_request
    write_batch
    stop_recorder
    assert_equal "$(count request) $(count serve_request)" "100 100"
}

@test "a binary without a build ID keeps its names when it is deleted" {
    cp "$PROGRAMS/unidentified" app
    start_writer swtrace record -e tprof -- ./app
    rm app
    write_batch
    quit_writer
    wait "$STARTED"
    assert_sampled ticks own_function
}

@test "another file at a binary's path never lends it its names" {
    mkdir inside outside
    cp "$PROGRAMS/unidentified" inside/app
    sed s/own_function/bad_function/g inside/app >outside/app
    touch -r inside/app outside/app
    run -0 swtrace record -e tprof -- unshare -m sh -c 'mount --bind inside outside; echo | outside/app'
    assert_sampled ticks own_function

    # Nor when the recorder has looked too late, and only the other file is left.
    run -0 swtrace record -e tprof -- sh -c \
        'kill -STOP $PPID; echo | inside/app; cat outside/app >inside/app; kill -CONT $PPID'
    run -0 --separate-stderr swtrace tprof
    refute_contains "$output" own_function
    refute_contains "$output" bad_function
    assert_contains "$stderr" 'inside/app: it has been rebuilt or replaced since it ran'
}

@test "code that a program has moved to anonymous memory keeps its names and callers" {
    run -0 swtrace record -e tprof -- "$PROGRAMS/unidentified" move <<<$'\n'
    assert_sampled ticks own_function
    assert_sampled total_ticks main

    start_writer "$PROGRAMS/unidentified" move
    start_recorder -p "$STARTED" -e tprof --function own_function
    write_batch
    stop_recorder
    assert_sampled ticks own_function
    assert_contains "$(cat recorder-*.log)" 'code that a program has moved to huge pages are missing'
}

@test "the kernel's pages for probes are not taken for a JIT's code" {
    run -0 swtrace record -e tprof,mark --lane usdt -F 2000 --function serve_request -- \
        "$SERVER" "$(in_guest && echo 3000 || echo 50000)"
    run -0 swtrace export --format folded -o -
    assert_contains "$output" serve_request
    refute_contains "$output" perf-
    assert_contains "$(swtrace dump --major mte)" '[uprobes'
}

@test "a process whose first thread has ended has its names, functions and markers" {
    start_writer "$PROGRAMS/leader" exit
    start_recorder -p "$STARTED" -e tprof,mark --function work_a_while
    write_batch
    write_batch
    stop_recorder
    assert_equal "$(count round) $(count work_a_while)" "2 2"
    assert_sampled total_ticks work_a_while
}

@test "a thread that calls exec ends under its own ID, also in a PID namespace" {
    for namespace in env 'unshare --pid --fork --mount-proc'; do
        # shellcheck disable=SC2086
        run -0 $namespace swtrace record -e mark,sched -- "$PROGRAMS/leader" exec sleep 0.5
        local pid tid
        read -r pid tid < <(swtrace dump --major mark --format jsonl | jq -r '"\(.pid) \(.tid)"')
        assert_contains "$(swtrace dump --major mte)" "thread $tid goes on as $pid after its exec"
        # The span, and the thread's row, end there and not with the program.
        run -0 swtrace export --format chrome -o -
        assert_equal "$(jq "[.traceEvents[] | select(.tid == $tid and .ts)] |
            (map(.ts + (.dur // 0)) | max) - (map(.ts) | min) < 450000" <<<"$output")" true
    done
}
