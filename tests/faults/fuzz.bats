#!/usr/bin/env bats
# The fuzzers build, their findings stay fixed, and a trace cannot lead them out of their folder.
# bats file_tags=host
load ../common

export FUZZ_BUILD=${FUZZ_BUILD:-$BATS_FILE_TMPDIR/fuzz}

# Without optimization the build takes a third of the time.
make_fuzz() {
    make -s -C "$ROOT" -j2 BUILD="$(realpath --relative-base="$ROOT" "$ORIGINAL_BUILD")" \
        FUZZ_CFLAGS=-O0 "$@"
}

setup_file() {
    make_fuzz fuzzers
}

@test "a short seeded run of each fuzzer finds nothing" {
    FUZZ_OPTIONS="-seed=1 -runs=300" run -0 make_fuzz fuzz
    local fuzzer
    for fuzzer in trace lane text elf cfi rootless remote; do
        assert_matches "$output" "$fuzzer +[0-9]+ +[3-9][0-9]{2} +[1-9][0-9]{2,} +0"
    done
}

@test "every stored finding passes every report" {
    local folder inputs
    for folder in "$ROOT"/tests/fuzz/findings/*; do
        inputs=("$folder"/*)
        FUZZ_ALL=1 run -0 "$FUZZ_BUILD/bin/${folder##*/}" -malloc_limit_mb=64 "${inputs[@]}"
        assert_equal "$(grep -c '^Executed ' <<<"$output")" ${#inputs[@]}
    done
}

@test "the fuzzer opens no file that a trace names outside its folder, and no socket" {
    cp "$PROGRAMS/spin" bait
    "$PROGRAMS/script_trace" map="$WORK/bait" tick=0x401000 >trace
    # The leak checker needs ptrace for itself.
    ASAN_OPTIONS=detect_leaks=0 DEBUGINFOD_URLS=http://127.0.0.1:1 \
        strace -f -o calls -e trace=%file,%network "$FUZZ_BUILD/bin/trace" trace
    grep -qE 'openat\([0-9]+, "bait", .*ENOENT' calls
    run -1 grep -E "\"$WORK/bait|socket\\(" calls
    assert_equal "$(echo *)" "bait calls trace"
}
