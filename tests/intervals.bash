# For the tests of calls, stats and filter; load it after `common`.
# shellcheck shell=bash

# script WORD...: makes swtrace.nrm2, as programs/reading/script_trace.c describes.
script() {
    "$PROGRAMS/script_trace" "$@" >swtrace.nrm2
}

# rows COMMAND JQ-TEXT [OPTION...]: that text for each row, parted by blanks.
rows() {
    checked swtrace "$1" --format jsonl "${@:3}" 2>errors >rows.jsonl || fail "$(<errors)" || return
    jq -r "\"$2\"" rows.jsonl | paste -sd ' '
}

# shape [OPTION...]: DEPTH:NAME for each call. ? stands before an unseen start, and the cause of an
# unseen end follows a /.
shape() {
    rows calls '\(.depth):\(if .start_seen then "" else "?" end)\(.name)\(
        if .ended_by then "/" + .ended_by else "" end)' "$@"
}

# counts [OPTION...]: NAME=WHOLE+OPEN, by name.
counts() {
    rows stats '\(.name)=\(.count)+\(.open)' --sort name "$@"
}

DRAWING="0:display 1:drawChildren 2:drawTitle 3:display 4:drawChildren 5:drawImage 6:display \
2:drawImage 3:display"

# Three threads drew the window, and the main one faulted in the deepest call.
assert_drawing() {
    local tid pid tids
    pid=$(rows calls '\(.pid)' --stacks --name drawTitle)
    tids=$(rows calls '\(.tid)' --name drawTitle)
    assert_equal "$(wc -w <<<"$tids")" 4 || return
    for tid in $tids; do
        [[ $tid == "$pid" ]] || assert_equal "$(shape --tid "$tid")" "$DRAWING" || return
    done
    assert_equal "$(shape --stacks)" "0:display/exit 1:drawChildren/exit 2:drawTitle/exit \
3:display/exit 4:drawChildren/exit 5:drawImage/exit 6:display/exit"
    assert_equal "$(counts swtrace.nrm2)" "display=12+3 drawChildren=6+2 drawImage=6+1 drawTitle=3+1"
}

# assert_flat WHOLE OPEN: no turn of the loop in `escapes` left anything on the stack.
assert_flat() {
    assert_equal "$(rows calls '\(.depth):\(.name)' | tr ' ' '\n' | sort | uniq -c | xargs)" \
        "1 0:main 100 1:after 100 1:outer 100 2:inner" &&
        assert_equal "$(counts swtrace.nrm2)" "after=100+0 inner=$1+$2 main=1+0 outer=$1+$2"
}
