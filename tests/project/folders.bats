#!/usr/bin/env bats
# The linters of the layering: the table of folders in docs/internals/architecture.md, and circles.
# bats file_tags=host

load ../common

# check FILE LINE...: checks FILE, made of those lines, in a tree with a few empty headers.
check() {
    mkdir -p api/{marker,classic} bpf cli/common loader/drain nrm2 post/{text,view} tests
    touch api/swtrace.h api/marker/site.h bpf/{common,layout}.h cli/common/cli.h loader/drain/drain.h \
        nrm2/format.h post/text/rows.h tests/fixture.h
    printf '%s\n' "${@:2}" >"$1"
    "$ROOT/scripts/check-folders" "$1"
}

@test "a file may include its own folder, what its row names, and the system's headers" {
    check loader/new.c '#include "loader/drain/drain.h"' '#include "bpf/layout.h"' \
        '#include "nrm2/format.h"' '#include <bpf/libbpf.h>' '#include "swtrace.skel.h"'
    check post/view/new.c '#include "post/text/rows.h"'
}

@test "an include against the table is refused, with its file and line" {
    run -1 check post/view/new.c '#include "nrm2/format.h"' '#include "loader/drain/drain.h"'
    [[ $output == 'post/view/new.c:2: post/ may not include loader/drain/drain.h; see Folders in docs/internals/architecture.md' ]]
    run -1 check nrm2/new.h '#  include <post/text/rows.h>'
    run -1 check nrm2/new.c '#include "../post/rows.h"'
    run -1 check loader/new.c '#include "bpf/common.h"'
    run -1 check api/classic/new.c '#include "api/marker/site.h"'
    run -1 check cli/new.c '#include "tests/fixture.h"'
}

@test "the commands may print and exit, and the libraries may not" {
    local line
    for line in 'printf("x");' 'fputs(text, stderr);' '    exit(1);' 'if (bad) abort();'; do
        check cli/new.c "$line"
        run -1 check loader/new.c "$line"
        [[ $output == 'loader/new.c:1: loader/ may not print or exit;'* ]]
    done
    check loader/new.c 'snprintf(text, size, "exit(1)"); /* not to stderr */' ' * exit()' '_exit(0);'
}

@test "scripts/lint runs the check" {
    make -C "$ROOT" --dry-run lint LINT_FILES=nrm2/format.h | grep -x 'scripts/check-folders nrm2/format.h'
}

# circle COUNT: checks that many objects, of which each calls the next and the last the first.
circle() {
    local i
    for ((i = 0; i < $1; i++)); do
        echo "void f$(((i + 1) % $1))(void); void f$i(void) { f$(((i + 1) % $1))(); }" |
            cc -x c -c - -o "$1-$i.o"
    done
    "$ROOT/scripts/check-circles" "$1"-*.o
}

@test "three files may call each other in a circle, and four may not" {
    circle 3
    run -1 circle 4
    [[ ${lines[0]} == '4 files call each other in a circle, and at most 3 may:' ]]
    [[ ${lines[4]} == '  4-3.c calls f0 in 4-0.c' ]]
}

@test "scripts/lint looks for circles in the whole folder of a file" {
    make -C "$ROOT" --dry-run lint LINT_FILES=nrm2/stack.c | grep '^scripts/check-circles .*/nrm2/reader/merge.o'
}
