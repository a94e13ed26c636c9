#!/usr/bin/env bats
# Debug data that exists is read, or a warning says why not.
# bats file_tags=host

load ../common

SOURCE=$ROOT/tests/fixtures/nested.c

build() {
    "${COMPILER-cc}" -O2 -g "$SOURCE" -o nested "$@"
}

# The binary is gone when the trace is read, so all that follows is what the recorder stored.
record() {
    swtrace record -q -e tprof -- ./nested
    mv nested recorded
}

# hottest OPTION...: its function and line. Warnings about the program go to `warnings`.
hottest() {
    checked swtrace tprof --by line --format jsonl "$@" 2>said | jq -rs '.[0] | "\(.symbol) \(.line)"'
    sed -n '\|/nested: |p' said >warnings
}

hot_line() {
    grep -n 'the hot line' "$SOURCE" | cut -d : -f 1
}

assert_read() {
    assert_equal "$(hottest "$@")" "count $(hot_line)"
    assert_equal "$(<warnings)" ""
}

# assert_warned HOTTEST REGEX
assert_warned() {
    assert_equal "$(hottest)" "$1"
    assert_matches "$(<warnings)" "$2"
}

# overwrite FILE SECTION OFFSET BYTES
overwrite() {
    local start
    start=$(readelf -SW "$1" | sed -n "s/.* $2 \+PROGBITS \+[0-9a-f]* \([0-9a-f]*\) .*/\1/p")
    printf '%b' "$4" | dd of="$1" bs=1 seek=$((0x$start + $3)) conv=notrunc status=none
}

@test "lines and inlined functions are read in every form of compression" {
    for form in zlib zlib-gnu zstd; do
        build
        objcopy --compress-debug-sections=$form nested
        record
        assert_read
    done
}

@test "so they are from a separate debug file, with clang's DWARF 5" {
    for form in zlib-gnu zstd; do
        COMPILER=clang build -gdwarf-5
        objcopy --only-keep-debug --compress-debug-sections=$form nested nested.dbg
        objcopy --strip-all --add-gnu-debuglink=nested.dbg nested
        record
        assert_read
    done
}

@test "a debug file that only a container had is read after the container is gone" {
    build -Wl,--build-id=0xabcdef0123
    objcopy --only-keep-debug nested nested.dbg
    objcopy --strip-all --add-gnu-debuglink=nested.dbg nested
    mkdir inside
    for place in inside/nested.dbg inside/.debug/nested.dbg /usr/lib/debug/.build-id/ab/cdef0123.debug; do
        swtrace record -q -e tprof -- unshare --mount sh -ec "
            mount -t tmpfs none inside
            mount -t tmpfs none /usr/lib/debug
            cp nested inside
            install -D nested.dbg $place
            exec inside/nested"
        assert_read
    done
}

@test "a compressed dwz file is read, and a missing one is reported" {
    build
    cp nested twin
    dwz -m shared.debug -M "$WORK/shared.debug" nested twin
    objcopy --compress-debug-sections=zstd shared.debug
    record
    assert_read
    mv recorded nested
    rm shared.debug
    record
    assert_warned "spin $(hot_line)" "inlined functions may be missing in .*dwz"
}

@test "split DWARF gives its lines, and a warning to the reports that show inlined functions" {
    build -gsplit-dwarf
    record
    assert_warned "spin $(hot_line)" "inlined functions may be missing in .*split DWARF"
    refute_contains "$(swtrace tprof 2>&1)" "split DWARF"
}

@test "an unknown compression, a size past the limit and corrupt data are each named" {
    local section offset bytes cause
    while read -r section offset bytes cause; do
        build
        [[ $cause == corrupt ]] || objcopy --compress-debug-sections=zstd nested
        overwrite nested "$section" "$offset" "$bytes"
        record
        hottest >/dev/null
        assert_matches "$(<warnings)" "lines and callers may be missing in .*$cause"
    done <<'END'
.debug_info 0 \x09 neither zlib nor zstd
.debug_info 12 \x01 larger than swtrace reads
.debug_info 24 \xff\xff is corrupt
.debug_info 4 \xff\xff corrupt
.debug_abbrev 0 \x00 corrupt
.debug_line 4 \xff\xff corrupt
END
}

@test "unwinding rules that are corrupt are reported, although the lines are read" {
    build -fno-asynchronous-unwind-tables
    overwrite nested .debug_frame 0 '\xf0\xff\xff\x7f'
    record
    assert_warned "count $(hot_line)" "callers may be missing in .*corrupt"
}

@test "a debug file of another build is reported, until --sympath has the right one" {
    for id in none sha1; do
        build -Wl,--build-id=$id -O1
        objcopy --only-keep-debug nested other.dbg
        build -Wl,--build-id=$id
        mkdir -p right
        objcopy --only-keep-debug nested right/nested.dbg
        objcopy --strip-debug --add-gnu-debuglink=right/nested.dbg nested
        mv other.dbg nested.dbg
        record
        assert_warned "spin null" "another build ID or checksum"
        cp -p recorded right/nested
        assert_read --sympath right
    done
}

@test "a reader that crashes in the recorder is reported" {
    cc -shared -fPIC "$ROOT/tests/fixtures/crashing_libdw.c" -o crashing.so
    build
    LD_PRELOAD=$WORK/crashing.so record
    assert_warned "spin null" "crashed"
}

@test "of many modules without names, those with the most ticks get a warning, and the rest a count" {
    build -s
    for copy in 1 2 3 4 5 6; do
        cp nested copy$copy
    done
    # shellcheck disable=SC2016
    swtrace record -q -e tprof -- sh -c 'for n in 1 2 3 4 5 6 6 6 6 5 5 4; do ./copy$n; done'
    swtrace tprof 2>warnings >/dev/null
    assert_equal "$(grep -o 'copy[0-9]' warnings | xargs)" "copy6 copy5 copy4"
    assert_matches "$(sed -n 4p warnings)" ' [3-6] more modules lack names'
    assert_equal "$(wc -l <warnings)" 4
}
