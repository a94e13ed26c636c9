#!/usr/bin/env bats
# Named markers and wrapped primitives; sites.bats has the tests of their sites.
# shellcheck disable=SC2046 # pkg-config prints several words

load ../common
load ../recording
load ../marks

@test "a site is written once, and a span takes 32 bytes" {
    local lane
    for lane in usdt direct; do
        swtrace record -e mark --lane $lane -- "$MARKS" many many many many
        list
        assert_lines 1 '^site many'
        assert_lines 80000 '^/span many'
    done
    assert_between "$(stat -c %s swtrace.nrm2)" $((80000 * 32)) $((80000 * 33))
}

@test "a span closes on continue, break, goto, return and exceptions" {
    on_both_lanes "span turn,/span turn,span turn,/span turn,span goto,/span goto,span return,/span return" \
        "$MARKS" exits
    on_both_lanes "span fail,span fail,span fail,/span fail,/span fail,/span fail,span same,/span same" \
        "$PROGRAMS/throws"
}

@test "an event's text may be empty or 2,048 bytes; a longer or null one is refused and counted" {
    local lane
    for lane in direct usdt; do
        swtrace record -e mark --lane $lane -- "$MARKS" texts
        assert_marks "event event -1 '',event event 2048 '$(printf 'x%.0s' {1..2048})'"
        assert_equal "$(swtrace info --format jsonl swtrace.nrm2 | jq .refused)" 2
    done
}

@test "a stripped binary still gives names, files and lines" {
    strip -o stripped "$MARKS"
    LD_LIBRARY_PATH=$BUILD/lib swtrace record -- ./stripped one
    local place
    place=tests/programs/markers/marks.c:$(sed -n '/SWTRACE_SPAN("one")/=' "$ROOT/tests/programs/markers/marks.c")
    assert_marks "span one $place,/span one $place" -s swtrace.nrm2
}

@test "sites of plug-ins and of other copies of the library have numbers of their own" {
    local plugin="span plug-in,counter loaded 1,/span plug-in"
    on_both_lanes "$ONE,$plugin,$plugin,$ONE,$plugin,$plugin,$ONE" "$MARKS" one \
        "$PROGRAMS"/plugin_marks{-static,}.so one "$PROGRAMS"/plugin_marks{,-static}.so one
    # The last plug-in is the second one loaded again.
    assert_equal "$(awk '/^site/ { print $3 }' listed | head -n 7 | sort -u | wc -l)" 7
}

@test "markers in a signal handler leave the interrupted ones whole" {
    local lane turns signals
    for lane in direct usdt; do
        read -r turns signals < <(checked swtrace record -s 64M -e mark --lane $lane -- "$MARKS" signals | tac)
        list
        assert_lines "$turns" '^begin turn'
        assert_lines "$signals" '^/span handler'
        assert_lines $((turns + signals)) '^/begin'
    done
}

@test "sites survive wrapping and the compaction of the MTE log" {
    start_writer "$MARKS" -
    start_facility -t wrap -s 1 -sm 1
    take all many many many many
    local log=$SWTRACE_DIR/default/mte before=0
    until (($(stat -c %s "$log") < before)); do
        before=$(stat -c %s "$log")
        take churn
    done
    take all
    swtrace get
    list
    assert_equal "$(grep -v ^site listed | tail -n 14 | paste -sd ,)" "$ALL"
    assert_lines 1 '^span span'
    assert_lines 1 '^site span'
}

# bats test_tags=host
@test "a site that gets no number is counted" {
    run -0 swtrace record -e mark -s 64M -- "$MARKS" exhaust
    assert_contains "$output" "262,143"
    assert_equal "$(swtrace info --format jsonl swtrace.nrm2 | jq .refused)" 1
}

@test "a wrapped primitive keeps its result and errno, and records its object" {
    "$PROGRAMS/primitives"
    local lane mutex cond lock barrier sem expected
    for lane in direct usdt; do
        swtrace record -e pthread --lane $lane -- "$PROGRAMS/primitives" >objects
        read -r mutex cond lock barrier sem <objects
        expected=$(printf 'span %s %s,/span %s %s,' \
            pthread_mutex_lock "$mutex" pthread_mutex_lock 0 \
            pthread_mutex_trylock "$mutex" pthread_mutex_trylock 16 \
            pthread_cond_timedwait "$cond $mutex" pthread_cond_timedwait 110 \
            pthread_rwlock_rdlock "$lock" pthread_rwlock_rdlock 0 \
            pthread_barrier_wait "$barrier" pthread_barrier_wait -1 \
            sem_trywait "$sem" sem_trywait -1 sem_wait "$sem" sem_wait 125)
        assert_marks "${expected%,}"
    done
    list -s swtrace.nrm2
    assert_lines 2 'pthread_rwlock_rdlock :0 '
    assert_lines 12 ' tests/programs/markers/primitives.c:[1-9]'
}

# bats test_tags=host
@test "a file can replace its name, leave out its source, or do without the library" {
    local source=$ROOT/tests/programs/markers/marks.c
    cc -DSWTRACE_SOURCE_FILE='"other.c"' "$source" $(pkg-config --cflags --libs swtrace) -o renamed
    swtrace record -- ./renamed one
    list -s swtrace.nrm2
    assert_lines 2 'one other.c:[1-9]'
    cc -DSWTRACE_NO_SOURCE "$source" $(pkg-config --cflags --libs swtrace) -o bare
    swtrace record -- ./bare one
    assert_marks "span one :0,/span one :0" -s swtrace.nrm2
    run -1 grep -qF "$source" bare
    cc -DSWTRACE_DISABLE "$source" $(pkg-config --cflags swtrace) -o disabled
    ./disabled all exits
}

# bats test_tags=host
@test "the markers compile without a warning as pedantic C and C++, by gcc and clang" {
    local compiler mode
    for compiler in "gcc -xc -std=c99" "clang -xc -std=c11 -D_GNU_SOURCE" "g++ -xc++ -std=c++11" \
        "g++ -xc++ -std=c++20" "clang++ -xc++ -std=c++17"; do
        for mode in -USWTRACE_DISABLE -DSWTRACE_DISABLE; do
            $compiler $mode -pedantic -Wall -Wextra -Wshadow -Wconversion -Wvla -Werror \
                -fsyntax-only -I"$BUILD/include" "$ROOT/examples/spans.c"
        done
    done
}

# bats test_tags=host
@test "a jump over a span's begin does not compile" {
    local compiler
    for compiler in "gcc -xc" "clang -xc" "g++ -xc++"; do
        # shellcheck disable=SC2086 # a command and its option
        run -1 $compiler -fsyntax-only -I"$BUILD/include" - \
            <<<$'#include <swtrace.h>\nvoid f(int i) { if (i) goto out; SWTRACE_SPAN("f"); out:; }'
        assert_contains "$output" jump
    done
}

# bats test_tags=host
@test "an unchanged C++ program's std::mutex is traced through -include" {
    c++ -include swtrace/pthread.h -xc++ - $(pkg-config --cflags --libs swtrace) -o locks <<'END'
#include <mutex>
int main() { std::mutex m; std::lock_guard<std::mutex> g(m); return !::pthread_mutex_trylock(m.native_handle()); }
END
    swtrace record -- ./locks
    list
    assert_equal "$(grep ^/ listed | paste -sd ,)" \
        "/span pthread_mutex_lock 0,/span pthread_mutex_trylock 16,/span pthread_mutex_unlock 0"
}

# bats test_tags=host
@test "a name that varies does not compile" {
    local compiler
    for compiler in "gcc -xc" "g++ -xc++" "clang++ -xc++"; do
        # shellcheck disable=SC2086 # a command and its option
        run -1 $compiler -fsyntax-only -I"$BUILD/include" - \
            <<<$'#include <swtrace.h>\nvoid f(const char *name) { SWTRACE_SPAN(name); }'
        assert_contains "$output" constant
    done
}
