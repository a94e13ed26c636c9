#!/usr/bin/env bats
# Output is never lost with status 0, and a failure never destroys an earlier file.
# bats file_tags=host
# shellcheck disable=SC2016,SC2154 # other shells expand these, and bats sets $stderr

load ../common
load ../recording

# The hooks that the writer left in a complete trace.
hooks_in() {
    swtrace dump --major 0x77 --format jsonl "$1" >hooks.jsonl && wc -l <hooks.jsonl
}

@test "a recording that runs during another of the same name gets its own, and says so" {
    run -0 swtrace record -q -- sh -c 'swtrace record -q -- "$0" -n 3; "$0" -n 4' "$WRITER"
    assert_contains "$output" "swtrace.nrm2 is another command's output, so this one's is saved as $WORK/swtrace-2.nrm2"
    assert_equal "$(hooks_in swtrace.nrm2) $(hooks_in swtrace-2.nrm2)" '7 3'

    # With an earlier file, the first to end replaces that.
    run -0 swtrace record -- sh -c 'swtrace record -q -- "$0" -n 5; "$0" -n 6' "$WRITER"
    assert_matches "$output" "recorded .* to $WORK/swtrace-3.nrm2"
    assert_equal "$(hooks_in swtrace.nrm2) $(hooks_in swtrace-2.nrm2) $(hooks_in swtrace-3.nrm2)" '5 3 11'
}

@test "a recording that outlasts the one which had the name does not replace it" {
    start_writer swtrace record -q -- "$WRITER" -w -n 10
    write_batch
    mkfifo go
    background swtrace record -q -- sh -c '"$0" -n 2; read -r _ <go' "$WRITER"
    local second=$!
    wait_until test -e swtrace.nrm2.partial
    kill -INT "$STARTED"
    wait "$STARTED" || true
    echo >go
    wait $second
    assert_equal "$(hooks_in swtrace.nrm2) $(hooks_in swtrace-2.nrm2)" '10 2'
}

@test "reading commands that write one name at once all keep their output" {
    swtrace record -q -- "$WRITER" -n 5
    echo earlier >out.json
    local n pids=()
    for n in 1 2 3; do
        # Each stops as it is about to give its file the name.
        background strace -o /dev/null -e inject=sync_file_range:signal=STOP swtrace export -o out.json 2>errors.$n
        pids+=($!)
    done
    all_wait() { [[ $(pgrep -c -r t,T -P "$(IFS=, && echo "${pids[*]}")") == 3 && -s out.json.partial2 ]]; }
    wait_until all_wait
    go_on() {
        pkill -CONT -P "$1"
        ! kill -0 "$1"
    }
    for n in "${pids[@]}"; do
        wait_until go_on "$n"
        wait "$n"
    done
    assert_equal "$(echo out*)" 'out-2.json out-3.json out.json'
    cmp out.json out-2.json
    cmp out.json out-3.json
    assert_equal "$(cat errors.* | grep -c 'is saved as')" 2
}

@test "a facility's file is not replaced while it is written, and is once tracing is off" {
    swtrace init --pid $$ -t cont
    swtrace on
    run -0 swtrace record -- "$WRITER" -n 1
    assert_contains "$output" 'saved as'
    swtrace off
    swtrace record -q -- "$WRITER" -n 2
    assert_equal "$(hooks_in swtrace.nrm2) $(hooks_in swtrace-2.nrm2)" '2 1'
    swtrace on
    swtrace get again.nrm2
    swtrace get again.nrm2
    assert_equal "$(echo again*)" again.nrm2
}

@test "a trace that is deleted during the recording is saved all the same" {
    local mode
    for mode in cont norm wrap; do
        run -0 swtrace record -q -t $mode -- sh -c '"$0" -n 9; sleep 0.25; rm swtrace.nrm2*; "$0" -n 1' "$WRITER"
        assert_contains "$output" 'has been saved again'
        assert_equal "$(echo swtrace*) $(hooks_in swtrace.nrm2)" 'swtrace.nrm2 10'
    done
    mkdir out
    swtrace record -q -o out/x.nrm2 -- sh -c 'rm -r out; mkdir out; "$0" -n 2' "$WRITER"
    assert_equal "$(hooks_in out/x.nrm2)" 2
    run -1 swtrace record -o out/x.nrm2 -- rm -r out
    assert_contains "$output" 'cannot be saved again: No such file'
}

@test "a trace that is moved or replaced during the recording is found or saved beside the other file" {
    run -0 swtrace record -o a.nrm2 -- sh -c 'mv a.nrm2 b.nrm2; "$0" -n 1' "$WRITER"
    assert_contains "$output" "a.nrm2 was moved while it was being written, and is now $WORK/b.nrm2"
    assert_equal "$(hooks_in b.nrm2)" 1
    run -0 swtrace record -o c.nrm2 -- sh -c 'echo other >new; mv new c.nrm2; "$0" -n 2' "$WRITER"
    assert_contains "$output" "saved again as $WORK/c-2.nrm2"
    assert_equal "$(<c.nrm2) $(hooks_in c-2.nrm2)" 'other 2'
}

@test "a trace that something else writes over fails the recording" {
    local spoil
    for spoil in ': >' 'cp other.nrm2'; do
        rm -f swtrace.nrm2
        swtrace record -q -o other.nrm2 -- true
        run -1 swtrace record -- sh -c "until test -s swtrace.nrm2; do sleep 0.05; done; $spoil swtrace.nrm2"
        assert_contains "$output" 'another program wrote to'
    done
}

@test "off fails when the facility's file has been deleted" {
    swtrace init --pid $$ -t cont
    swtrace on
    rm swtrace.nrm2
    run -1 swtrace off
    assert_contains "$output" 'swtrace.nrm2: it has been moved or deleted'
}

# Each line is the name of a file and a command that writes it.
writers() {
    cat <<END
out filter -o out $WORK/in.nrm2
out export -o out $WORK/in.nrm2
out view -o out $WORK/in.nrm2
tprof.out post $WORK/in.nrm2
post.show post -showx $WORK/in.nrm2
tprof.out run.tprof -p
out.ini record -F 5 --save-config out.ini
out ai 0.1 1 -l out
out record -o out -- true
out get out
END
}

# all_fail_and_keep MESSAGE PREFIX...
all_fail_and_keep() {
    local name command
    while read -r name command; do
        # shellcheck disable=SC2086 # several words
        run -1 "${@:2}" swtrace $command </dev/null
        assert_contains "$command: $output" "$1"
        assert_equal "$(<"$name")" earlier
        # Only a recording keeps what it has written.
        [[ $command == 'record -o'* || $command == get* ]] || assert_equal "$(find . -name '*.partial*')" ''
        rm -f ./*.partial*
    done < <(writers)
}

prepare_earlier_files() {
    swtrace record -q -o "$WORK/in.nrm2" -- "$WRITER" -n 5
    swtrace init --pid $$
    ln -s "$WORK/in.nrm2" swtrace.nrm2
    echo earlier | tee out out.ini tprof.out >post.show
}

@test "a full disk destroys no command's earlier file" {
    mkdir disk
    mount -t tmpfs -o size=16K tmpfs disk
    cd disk
    prepare_earlier_files
    all_fail_and_keep 'No space left'
}

@test "a failing rename destroys no command's earlier file" {
    prepare_earlier_files
    all_fail_and_keep 'cannot rename' strace -o /dev/null -e inject=renameat2:error=EIO
}

@test "a write that fails only on closing destroys no earlier file" {
    prepare_earlier_files
    local command
    for command in 'filter -o out' 'record -o out -- true' 'get out'; do
        # shellcheck disable=SC2086 # several words
        run -1 strace -o /dev/null -P "$WORK/out.partial" -e inject=close:error=EDQUOT swtrace $command
        assert_contains "$output" 'quota exceeded'
        assert_equal "$(<out)" earlier
        rm -f out.partial
    done
}

@test "a file system without the flags of renameat2 works too" {
    swtrace record -q -- "$WRITER" -n 5
    local round
    for round in new again; do
        strace -o /dev/null -e inject=renameat2:error=EINVAL:when=1 swtrace filter -o out.nrm2
        assert_equal "$round $(echo out*) $(hooks_in out.nrm2)" "$round out.nrm2 5"
    done
}

@test "a file in the lower layer of an overlay is replaced like any other" {
    mkdir layers merged
    mount -t tmpfs tmpfs layers
    mkdir layers/{lower,upper,work}
    echo earlier >layers/lower/x.nrm2
    # A file with two links gets another number when it is copied up.
    ln layers/lower/{x,y}.nrm2
    mount -t overlay -o lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work overlay merged
    swtrace record -q -o merged/x.nrm2 -- "$WRITER" -n 2
    assert_equal "$(echo merged/*) $(hooks_in merged/x.nrm2)" 'merged/x.nrm2 merged/y.nrm2 2'
}

@test "a name of the greatest length can be replaced" {
    local name
    name=$(printf 'x%.0s' {1..250}).nrm2
    swtrace record -q -o "$name" -- "$WRITER" -n 1
    swtrace record -q -o "$name" -- "$WRITER" -n 2
    assert_equal "$(hooks_in "$name")" 2
}

@test "every command fails when standard output takes nothing" {
    swtrace record -q -- "$EXAMPLES/slow" >/dev/null
    swtrace init --pid $$
    local command
    for command in dump stats calls tprof explain export 'view -o -' 'filter -o -' info \
        'info swtrace.nrm2' 'info --format csv' list "list $EXAMPLES/slow" config 'config show latency' \
        'config check' 'event list' 'get -' 'record -o - -- true' 'record --save-config -' \
        'ai 0.1 1' doctor --version --help 'dump --help'; do
        run sh -c "swtrace $command >/dev/full"
        assert_matches "$command: $status $output" ': 1 .*No space left'
    done
}
