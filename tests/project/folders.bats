#!/usr/bin/env bats
# The linter that holds the sources to the table of folders in docs/internals/architecture.md.
# bats file_tags=host

load ../common

# check FILE LINE...: checks FILE, made of those lines, in a tree with a few empty headers.
check() {
    mkdir -p api/{marker,classic} bpf cli loader nrm2 post/view tests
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
