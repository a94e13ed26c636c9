#!/usr/bin/env bats
# Probes fire, and functions have their names from the source, whatever compiled and linked them.
# shellcheck disable=SC2154 # bats sets stderr
load ../common

record() {
    run --separate-stderr swtrace record -q -e function "$@"
}

# Such as "f=2 g=1".
counts() {
    checked swtrace stats --format jsonl 2>/dev/null |
        jq -rs 'map("\(.name)=\(.count)") | sort | join(" ")'
}

fired() {
    checked swtrace dump --major probe --format jsonl | wc -l
}

# A program that does nothing but run the main() of ./libmain.so.
make_host() {
    cc -o host -L. -lmain -Wl,-rpath,"$WORK"
}

@test "a guarded probe fires from the start in a program that lld linked" {
    cp "$PROGRAMS/guarded" .
    record --usdt door:open -- ./guarded
    assert_equal "$status $output$stderr $(fired) $(./guarded)" "0 raised 30 zero"
}

@test "such a program's semaphore is raised while it is recorded, and no bystander's" {
    cp "$PROGRAMS/guarded" .
    mkfifo requests answers
    ./guarded serve <requests >answers 3>&- &
    local server=$! recorder before during after
    end_at_teardown "$server"
    exec 8>requests 9<answers
    read -r -u 9 before
    swtrace record -p "$server" -e probe --usdt door:open 2>log 3>&- 8>&- &
    recorder=$!
    end_at_teardown "$recorder"
    wait_until grep -q Ctrl-C log
    echo >&8
    read -r -u 9 during
    assert_equal "$(./guarded)" zero
    kill -INT "$recorder"
    wait "$recorder"
    echo >&8
    read -r -u 9 after
    assert_equal "$before $during $after $(fired)" "zero raised zero 30"
    refute_contains "$(<log)" warning
}

@test "behind a wrapper it fires late, which is said beforehand and in the trace" {
    cp "$PROGRAMS/guarded" .
    record --usdt ./guarded:door:open -- sh -c 'yes "" | ./guarded serve | grep -m1 raised'
    assert_equal "$status $output" "0 raised"
    assert_contains "$stderr" "door:open in guarded: it fires only some milliseconds after"
    assert_contains "$stderr" "/guarded in process"
}

# bats test_tags=host
@test "a guarded probe fires whatever linked the program or library" {
    local linker flags source=$ROOT/tests/programs/probes/guarded.c
    cc -O2 -fPIC -ffunction-sections -c "$source"
    for linker in bfd gold lld mold; do
        for flags in -pie '-no-pie -Wl,-z,now' -static -shared; do
            rm -f libmain.so
            # shellcheck disable=SC2086 # several flags
            cc -fuse-ld="$linker" $flags guarded.o -o libmain.so
            if [[ $flags == -shared ]]; then make_host; else cp libmain.so host; fi
            record --usdt door:open -- ./host
            assert_equal "$linker $flags $status $stderr$(fired)" "$linker $flags 0 30"
            rm host
        done
    done
}

# bats test_tags=host
@test "a discarded site is no probe, and one that cannot fire is reported before the start" {
    local linker source=$ROOT/tests/programs/probes/guarded.c
    for linker in lld mold; do
        cc -O2 -ffunction-sections -fuse-ld=$linker -Wl,--gc-sections "$source" -o collected
        assert_equal "$(swtrace list --format jsonl collected 'door:*' | jq -r .name | xargs)" \
            "door:open door:open"
    done
    cc -O2 -DSEMAPHORE_SECTION='".bss"' "$source" -o zeroed
    record --usdt door:open -- ./zeroed
    assert_contains "$stderr" "door:open in zeroed: its semaphore is not among the file's writable data"
    assert_contains "$(swtrace list zeroed door:open)" "its semaphore is not among"
}

# bats test_tags=host
@test "a binary with libswtrace.a has its own functions probed, and never the library's" {
    local flags build=(-I"$ORIGINAL_BUILD/include" "$ROOT/tests/fixtures/with_archive.c"
        "$ORIGINAL_BUILD/lib/libswtrace.a")
    for flags in -O0 '-O2 -fuse-ld=lld' '-O2 -fuse-ld=mold' '-O2 -finstrument-functions' \
        '-O2 -shared -fPIC' '-O2 -shared -fPIC -finstrument-functions -fno-plt'; do
        rm -f host libmain.so
        # shellcheck disable=SC2086 # several flags
        cc $flags "${build[@]}" -o libmain.so
        local module=./host
        if [[ $flags == *-shared* ]]; then
            make_host
            module=./libmain.so
        else
            cp libmain.so host
        fi
        run --separate-stderr swtrace record -q -e function,mark --function "$module:*" -- ./host
        assert_equal "$flags $status $stderr$(counts)" "$flags 0 main=1 probe=1 span=1 start=1"
    done
    assert_contains "$(swtrace list libmain.so swtrace_begin)" "it is part of libswtrace"
}

@test "clones and parts count as the function of the source, once for each call" {
    record --function jumper --function caller --function cloned -- "$PROGRAMS/split"
    assert_equal "$status $output $(counts)" "0 ok caller=6 cloned=9 jumper=9"
    assert_contains "$stderr" "the compiler has split jumper in split"
    assert_equal "$(swtrace calls --format jsonl | jq -cs 'map([.depth, .open]) | unique')" "[[0,false]]"
    record --function '[jc]*er' --no-function jumper --function cloned.lto_priv.1 -- "$PROGRAMS/split"
    assert_equal "$status $(counts)" "0 caller=6 cloned=3"
}

@test "a function's cold part has no row of its own in the profile" {
    swtrace record -q -F 1000 -- "$PROGRAMS/split" burn
    assert_equal "$(swtrace tprof --format jsonl | jq -r '.symbol | select(startswith("burner"))')" burner
    assert_equal "$(swtrace dump --major tprof --format jsonl | grep -c 'burner\.cold')" 0
}

# bats test_tags=host
@test "folded functions are found by each name, and every report says that they are one" {
    local linker name
    g++ -O2 -fno-ipa-icf -ffunction-sections -c "$ROOT/tests/fixtures/folded.cc"
    for linker in gold lld mold; do
        rm -f folded
        cc -fuse-ld=$linker -Wl,--icf=all folded.o -o folded
        for name in cats::feed dogs::feed brush; do
            record --function "$name" -- ./folded
            assert_equal "$linker $(counts)" "$linker $name=7"
            assert_matches "$stderr" "$name and [a-z:]+ were folded into one function in folded"
        done
        assert_contains "$(swtrace stats 2>&1)" "brush also stands for wash"
        record --usdt zoo:feed -- ./folded
        assert_equal "$linker $(fired)" "$linker 7"
    done
    record --function '*::feed' --no-function cats::feed -- ./folded
    assert_equal "$(counts)" dogs::feed=7
    assert_equal "$(swtrace list --format jsonl folded '*::feed' | jq -r .problem)" \
        "it was folded with dogs::feed, whose calls count too
it was folded with cats::feed, whose calls count too"
}

# bats test_tags=host
@test "long templates, ABI tags, unnamed namespaces and target clones go by their source names" {
    g++ -std=c++17 -O2 "$ROOT/tests/fixtures/renamed.cc" -o renamed
    record --function={deep::table::scan,deep::tagged,unnamed,versioned} -- ./renamed
    assert_equal "$status $stderr" "0 "
    assert_matches "$(counts)" '^\(anonymous namespace\)::unnamed=1 deep::table<\.\.\.>::scan#[0-9a-f]{8}=1 deep::table<deep::row<deep::cell<1000000>, .*<1000199> > >::scan=1 deep::tagged=1 versioned=1$'
    local long
    long=$(swtrace list --format jsonl renamed '*1000199> > >::scan' | jq -r .name)
    record --function "$long" --function 'deep::tagged[abi:v2]' -- ./renamed
    assert_equal "$(counts)" "$long=1 deep::tagged=1"
}

@test "a module that is a file is taken as it is written" {
    local folder='a [b]:c, (d)*'
    mkdir "$folder"
    cp "$PROGRAMS/split" "$folder/x:[1]"
    cp "$PROGRAMS/guarded" "$folder/y:z"
    record --function "./$folder/x:[1]:cloned" -- env "$folder/x:[1]"
    assert_equal "$status $stderr$(counts)" "0 cloned=9"
    record --usdt "$WORK/$folder/y:z:door:open" -- "$folder/y:z"
    assert_equal "$status $stderr$(fired)" "0 30"
    cd "$folder"
    record --function 'x:[1]:*' --no-function 'x:[1]:[jm]*' --no-function caller -- './x:[1]'
    assert_equal "$status $stderr$(counts)" "0 cloned=9"
}
