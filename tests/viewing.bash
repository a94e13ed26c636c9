# For the tests of the page; load it after `common`.
# shellcheck shell=bash

# in_browser SCENE [OPTION...]: on the page of swtrace.nrm2.
in_browser() {
    swtrace view "${@:2}"
    timeout 55 node "$ROOT/tests/view.mjs" "$1" swtrace.html
}
