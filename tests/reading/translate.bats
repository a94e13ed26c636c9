#!/usr/bin/env bats
# Address translation, on recordings of programs/reading/places.c.
# shellcheck disable=SC2154 # bats sets $stderr

load ../common

PLACES=$PROGRAMS/places
SOURCE=$ROOT/tests/programs/reading/places.c

record() {
    swtrace record -e user "$@"
}

# build OUTPUT OPTION...: the workload, compiled another way.
build() {
    # shellcheck disable=SC2046
    cc -D_GNU_SOURCE -O1 -g "$SOURCE" $(pkg-config --cflags --libs swtrace) -o "$@"
}

# plugin OUTPUT SYMBOL
plugin() {
    cc -g -shared -fPIC -DSYMBOL="\"$2\"" "$ROOT/tests/fixtures/where.c" -o "$1"
}

# Status 3 is for a trace that is incomplete, as forget_names leaves it.
dump() {
    swtrace dump "$@" || (($? == 3))
}

# show FILTER OPTION...: what jq makes of each of the workload's hooks. Warnings go to `warnings`.
show() {
    checked dump --format jsonl --major 0x70 "${@:2}" 2>warnings | jq -r "$1"
}

names() {
    show '"\(.module):\(.symbol)"' "$@" | paste -sd ' '
}

line_of() {
    grep -n "line of $1" "$SOURCE" | cut -d : -f 1
}

build_id() {
    readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# Cuts off the final sections, and the names with them, as if the recorder had been killed.
forget_names() {
    local at
    while IFS=: read -r at _; do
        (($(od -An -tu4 -j $((at + 124)) -N 4 swtrace.nrm2) != 4)) || break
    done < <(grep -abo NRM2 swtrace.nrm2)
    truncate -s "$at" swtrace.nrm2
}

# assert_warning REGEX: it is the one warning about names.
assert_warning() {
    assert_equal "$(grep -c 'no name for' warnings)" 1 && assert_matches "$(<warnings)" "$1"
}

@test "a PIE, its child and a shared library have names after they have exited" {
    record -- "$PLACES" own fork libc=bsearch
    assert_equal "$(names)" "places:landmark places:landmark libc.so.6:bsearch"
    assert_equal "$(<warnings)" ""
    assert_equal "$(show .pid | sort -u | wc -l)" 2
    assert_matches "$(show '"\(.file):\(.line)+\(.offset)"' | head -n 1)" \
        "/tests/programs/reading/places.c:($(line_of landmark)|$(($(line_of landmark) + 1)))\+0$"
}

# bats test_tags=host
@test "a program at a fixed address has names" {
    build fixed -no-pie
    record -- ./fixed own
    assert_equal "$(names)" "fixed:landmark"
}

@test "inlined frames come innermost first, with the innermost line" {
    record -- "$PLACES" inlined
    assert_equal "$(show '"\(.inlined) \(.symbol) \(.line)"')" \
        "[\"innermost\",\"middle\"] outer $(line_of innermost)"
    assert_matches "$(swtrace dump --major 0x70)" \
        "entry innermost in middle in outer\+0x[0-9a-f]+ \(places, places.c:$(line_of innermost)\)"
}

# bats test_tags=host
@test "C++ names and both kinds of Rust names are demangled" {
    plugin cxx.so _ZN4shop4CartIiE3addEi
    plugin legacy.so _ZN4shop4cart5total17h0123456789abcdefE
    plugin v0.so _RNvNtCs1234_4shop4cart5empty
    record -- "$PLACES" plugin=./{cxx,legacy,v0}.so
    assert_equal "$(names)" \
        "cxx.so:shop::Cart<int>::add legacy.so:shop::cart::total v0.so:shop::cart::empty"
}

# bats test_tags=host
@test "a dlopen that reuses an address gives each hook the library of its time" {
    plugin one.so first
    plugin two.so other
    record -- "$PLACES" plugin=./{one,two,one}.so
    assert_equal "$(show '.values[0]' | sort -u | wc -l)" 1
    assert_equal "$(names)" "one.so:first two.so:other one.so:first"
    rm one.so two.so
    assert_equal "$(names)" "one.so:first two.so:other one.so:first"
}

@test "a trace reads the same, for anybody, after its binary is deleted" {
    cp "$PLACES" gone
    LD_LIBRARY_PATH=$BUILD/lib record -- ./gone inlined own
    swtrace dump --major 0x70 >before
    rm gone
    run -0 as_nobody swtrace dump --major 0x70
    assert_equal "$output" "$(<before)"
    assert_contains "$output" "middle in outer"
}

# bats test_tags=host
@test "a recording to a pipe keeps its names" {
    build gone
    checked record -o - -- ./gone own | cat >swtrace.nrm2
    rm gone
    assert_equal "$(names)" "gone:landmark"
}

@test "a binary that is deleted during the recording keeps its names" {
    cp "$PLACES" gone
    LD_LIBRARY_PATH=$BUILD/lib record -- ./gone pause=200 remove=gone own
    assert_equal "$(names)" "gone:landmark"
}

# bats test_tags=host
@test "get and off keep names in every mode" {
    build original
    for mode in norm wrap cont; do
        cp original gone
        swtrace init -t $mode --pid $BASHPID
        swtrace enable 0x70
        swtrace on
        ./gone own pause=300
        swtrace off
        swtrace on
        ./gone inlined
        swtrace off
        swtrace get $mode.nrm2
        swtrace free
        rm gone
        assert_equal "$mode $(names $mode.nrm2)" "$mode gone:landmark gone:outer"
    done
    assert_equal "$(ls "$SWTRACE_DIR")" ""
}

# bats test_tags=host
@test "get keeps names and lines while tracing goes on" {
    build original
    for mode in wrap cont; do
        cp original gone
        swtrace init -t $mode --pid $BASHPID
        swtrace enable 0x70
        swtrace on
        ./gone inlined pause=300
        swtrace get $mode.nrm2
        swtrace free
        rm gone
        assert_equal "$(show '"\(.symbol) \(.line)"' $mode.nrm2)" "outer $(line_of innermost)"
    done
}

# bats test_tags=host
@test "names outlast the log of mappings in a long continuous recording" {
    build gone
    swtrace init -t cont -sm 1 --pid $BASHPID
    swtrace enable 0x70
    swtrace on
    ./gone own
    until (($(stat -c %s "$SWTRACE_DIR/default/mte") < ${size-0})); do
        size=$(stat -c %s "$SWTRACE_DIR/default/mte")
        "$PLACES" churn=4000 pause=100
    done
    run -1 grep -c /gone "$SWTRACE_DIR/default/mte"
    swtrace off
    rm gone
    assert_equal "$(names)" "gone:landmark"
}

@test "a program in other mount and PID namespaces has names, and so has its JIT code" {
    mkdir inside
    # shellcheck disable=SC2016
    record -- unshare --mount --pid --fork sh -ec '
        mount -t tmpfs none inside
        cp "$1" "$2"/lib/libswtrace.so.1 inside
        cd inside
        mount -t tmpfs none /tmp
        exec env LD_LIBRARY_PATH=. ./places pause=500 own jit=/tmp pause=300' - "$PLACES" "$BUILD"
    assert_equal "$(ls inside)" ""
    assert_equal "$(names)" "places:landmark [jit]:LazyCompile:*fib app.js:3"
    assert_equal "$(ls "$SWTRACE_DIR")" ""
}

@test "the vDSO and the kernel have names" {
    local address
    address=$(grep -m 1 ' vfs_read$' /proc/kallsyms | cut -d ' ' -f 1)
    record -- "$PLACES" vdso=__vdso_getcpu address="$(printf %x $((0x$address + 5)))"
    run -0 as_nobody swtrace dump --major 0x70
    assert_matches "$output" 'entry (__vdso_)?getcpu \(\[vdso\]\)'
    assert_contains "$output" "entry vfs_read+0x5 (vmlinux)"
    forget_names
    assert_matches "$(names)" '^\[vdso\]:(__vdso_)?getcpu vmlinux:vfs_read$'
    mkdir saved
    printf '%s T saved_name\n' "$address" >saved/kallsyms
    assert_contains "$(names --sympath saved)" "vmlinux:saved_name"
}

@test "ticks have names in the kernel" {
    swtrace record -e tprof -- dd if=/dev/urandom of=/dev/null bs=1M count=20
    run -0 swtrace dump --format jsonl --name tprof/kernel
    assert_matches "$output" '"symbol":"[a-z_]*chacha[a-z_]*","module":"vmlinux"'
}

@test "JIT code is named by perf-PID.map, which the trace outlives" {
    record -- "$PLACES" jit=/tmp
    rm "/tmp/perf-$(show .pid).map"
    assert_equal "$(show '"\(.module) \(.symbol) \(.offset)"')" "[jit] LazyCompile:*fib app.js:3 16"
}

@test "a JIT's map that is elsewhere is asked for, and found with --sympath" {
    mkdir maps
    record -- "$PLACES" jit=maps
    assert_matches "$(names)" '^\[jit\]:0x[0-9a-f]+010$'
    assert_warning "perf-[0-9]+.map was not found.*--sympath"
    assert_equal "$(names --sympath maps)" "[jit]:LazyCompile:*fib app.js:3"
}

# bats test_tags=host
@test "a separate debug file is found beside the binary by its link" {
    build split
    objcopy --only-keep-debug split split.dbg
    objcopy --strip-all --add-gnu-debuglink=split.dbg split
    record -- ./split inlined
    rm split split.dbg
    assert_equal "$(show '"\(.symbol) \(.line)"')" "outer $(line_of innermost)"
}

# bats test_tags=host
@test "a stripped binary costs its own names and one warning, until --sympath has its debug file" {
    build split
    local id
    id=$(build_id split)
    mkdir -p "debug/.build-id/${id:0:2}" empty
    objcopy --only-keep-debug split "debug/.build-id/${id:0:2}/${id:2}.debug"
    strip split
    record -- ./split own inlined libc=bsearch
    assert_matches "$(names)" '^split:split\+0x[0-9a-f]+ split:split\+0x[0-9a-f]+ libc.so.6:bsearch$'
    assert_warning "2 addresses in $WORK/split: .*--sympath.*$id"
    assert_equal "$(names --sympath empty:debug)" "split:landmark split:outer libc.so.6:bsearch"
    assert_equal "$(<warnings)" ""
    post -showx -sympath debug
    assert_contains "$(<post.show)" "innermost in middle in outer"
}

# bats test_tags=host
@test "the debug file alone is enough on another machine" {
    build split
    mkdir debug
    objcopy --only-keep-debug split debug/split.debug
    strip split
    record -- ./split inlined
    rm split
    assert_equal "$(show '"\(.symbol) \(.line)"' --sympath debug)" "outer $(line_of innermost)"
}

# bats test_tags=host
@test "a rebuilt binary is reported and never misread" {
    build program
    record -- ./program own
    mkdir old
    mv program old
    build program -DLANDMARK=impostor
    assert_equal "$(names)" "program:landmark"
    forget_names
    assert_matches "$(names)" '^program:program\+0x[0-9a-f]+$'
    assert_warning "$WORK/program: it has been rebuilt.*--sympath.*$(build_id old/program)"
    assert_equal "$(names --sympath old)" "program:landmark"
    assert_matches "$(names --map program@"$(show '.values[0] - .values[0] % 4096 - 4096' |
        xargs printf %x)")" '^program:program\+0x'
    assert_contains "$(<warnings)" "--map was not applied to $WORK/program"
}

# bats test_tags=host
@test "a rebuilt binary without a build ID is told by its time" {
    build program -Wl,--build-id=none
    record -- ./program own
    forget_names
    assert_equal "$(names)" "program:landmark"
    build program -Wl,--build-id=none -DLANDMARK=impostor
    assert_matches "$(names)" '^program:program\+0x'
    assert_warning "rebuilt"
}

# bats test_tags=host
@test "a missing or corrupt binary costs only its own names" {
    build program
    record -- ./program own own libc=bsearch
    forget_names
    truncate -s 40 program
    assert_matches "$(names)" '^(program:program\+0x[0-9a-f]+ ){2}libc.so.6:bsearch$'
    assert_warning "program: it is corrupt"
    rm program
    assert_contains "$(names)" libc.so.6:bsearch
    assert_warning "program: it was not found; give --sympath"
}

# bats test_tags=host
@test "corrupt DWARF costs lines, and not the recording" {
    build program
    head -c 3000 /dev/zero | tr '\0' '\377' >noise
    objcopy --update-section .debug_info=noise program
    record -- ./program own
    assert_equal "$(show '"\(.symbol) \(.file)"')" "landmark null"

    cc -shared -fPIC "$ROOT/tests/fixtures/crashing_libdw.c" -o crashing.so
    build program
    LD_PRELOAD=$WORK/crashing.so record -- ./program own libc=bsearch
    rm program
    assert_equal "$(show '"\(.symbol) \(.file)"' | head -n 1)" "landmark null"
    assert_equal "$(names)" "program:landmark libc.so.6:bsearch"
}

# Records a hook for the landmark of another process, whose maps it saves.
record_foreign_address() {
    build fixed -no-pie
    ./fixed maps >printed
    tail -n +2 printed >saved.maps
    record -- "$PLACES" address="$(head -n 1 printed)"
    PID=$(show .pid)
    assert_equal "$(names)" "[unknown]:0x$(head -n 1 printed)"
    assert_warning "process $PID: .*--map or --maps"
}

# bats test_tags=host
@test "--map pins a binary to a process and a load address" {
    record_foreign_address
    local base
    base=$(grep -m 1 /fixed saved.maps | cut -d - -f 1)
    assert_equal "$(names --map "$PID:fixed@0x$base")" "fixed:landmark"
    assert_equal "$(names --map "fixed@$base")" "fixed:landmark"
    assert_contains "$(names --map "$((PID + 1)):fixed@$base")" "[unknown]"

    local offset
    offset=$(nm "$PLACES" | sed -n 's/ t landmark$//p')
    record -- "$PLACES" address="$(printf %x $((0x70000000 + 0x$offset)))"
    assert_equal "$(names --map "$PLACES@70000000")" "places:landmark"
}

# bats test_tags=host
@test "--maps imports a saved copy of a process's maps, also with Windows line ends" {
    record_foreign_address
    assert_equal "$(names --maps "$PID:saved.maps")" "fixed:landmark"
    sed -i 's/$/\r/' saved.maps
    assert_equal "$(names --maps saved.maps)" "fixed:landmark"
    assert_contains "$(names --maps "$((PID + 1)):saved.maps")" "[unknown]"
}

@test "--no-translate leaves numbers, without a warning" {
    record -- "$PLACES" own
    assert_equal "$(names --no-translate)" "[unknown]:$(show '.values[0]' | xargs printf 0x%x)"
    assert_equal "$(show .file --no-translate)$(<warnings)" null
}

# bats test_tags=host
@test "wrong options of translation are refused with their cause" {
    record -- "$PLACES" own
    echo "no mapping" >text
    run -2 swtrace dump --map "$PLACES"
    assert_contains "$output" "[PID:]FILE@ADDRESS"
    run -1 swtrace dump --map text@1000
    assert_contains "$output" "text: it is not an ELF"
    run -1 swtrace dump --maps text
    assert_contains "$output" "line 1 of text"
    run -1 swtrace dump --maps absent
    assert_contains "$output" "absent: No such file"
    run -0 swtrace dump --sympath absent
    assert_contains "$output" "cannot search absent: No such file"
}

# bats test_tags=host
@test "a symbol's name stays text" {
    plugin odd.so placeholder
    objcopy --redefine-sym placeholder=$'=1+1\e[2J"' odd.so
    record -- "$PLACES" plugin=./odd.so
    assert_contains "$(swtrace dump --major 0x70)" 'entry =1+1\x1b[2J" (odd.so'
    assert_contains "$(swtrace dump --major 0x70 --format csv)" "\"'=1+1"
    assert_equal "$(show .symbol)" $'=1+1\e[2J"'
}

# bats test_tags=host
@test "function hooks keep their names" {
    build gone -finstrument-functions
    swtrace record -e function -- ./gone pause=0
    rm gone
    run -0 swtrace dump --format jsonl --major function
    assert_equal "$(jq -r .symbol <<<"$output" | paste -sd ' ')" "main pause_for pause_for main"
    assert_matches "$(swtrace dump --name function/exit)" 'function/exit +pause_for \(gone, places.c:'
}

# bats test_tags=host
@test "a program that saves its own trace keeps its names" {
    # shellcheck disable=SC2046
    cc -g "$ROOT/tests/fixtures/self_tracing.c" $(pkg-config --cflags --libs perfutil) -o gone
    ./gone
    rm gone
    assert_equal "$(names)" "gone:main"
}

# bats test_tags=host
@test "a filtered trace keeps the names and lines of its hooks" {
    build gone
    record -- ./gone inlined
    rm gone
    swtrace filter --major 0x70 -o part.nrm2
    assert_equal "$(show '"\(.symbol) \(.line)"' part.nrm2)" "outer $(line_of innermost)"
}

# bats test_tags=host
@test "callers, faults and stacks keep their names, also those of a thread inside execve" {
    build gone
    swtrace record -e user:wide,fault:wide -- env ./gone inlined
    rm gone
    assert_equal "$(show .caller.symbol)" report
    swtrace dump --major fault --format jsonl >faults 2>warnings
    assert_contains "$(jq -r '[.stack[]?.symbol] | join(" ")' faults)" \
        "WriteAddressHookEx report report_call innermost middle outer main"
    refute_contains "$(<warnings)" "no code mapped"
}
