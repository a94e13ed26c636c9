# The viewer's page in headless Chromium: an instrumented program's calls, with the scheduler.
# shellcheck shell=bash

# page_times CALLS: the milliseconds to open and to redraw. Leaves swtrace.nrm2.
page_times() {
    quietly swtrace record -e function,sched --lane direct -s 64M -- "$PROGRAMS/tree" "$1"
    expect swtrace "$(swtrace stats --major function --format csv | awk -F, 'NR > 1 { sum += $2 } END { print 2 * sum }')" $((2 * $1))
    # Both pages are filled from edge to edge: starting the program takes longer than 10,000 calls.
    local times
    times=$(swtrace dump --major function | awk '$1 ~ /^[0-9]/ { first = first ? first : $1; last = $1 } END { print first, last }')
    quietly swtrace view --from "${times% *}s" --to "${times#* }s"
    node "$ROOT/bench/view.mjs" swtrace.html
}

small=$(page_times 10000)
large=$(page_times 1000000)
quietly swtrace export -o swtrace.pftrace
perfetto=$("$ROOT/tests/perfetto_ui.mjs" --time swtrace.pftrace) || (($? == 77))

row "the page with a million intervals, opened" "${large% *}" "Perfetto UI" "$perfetto" ms cheaper 3
row "the page with a million intervals, redrawn" "${large#* }" "with ten thousand" "${small#* }" ms at-most 2
rm swtrace.nrm2 swtrace.html swtrace.pftrace
