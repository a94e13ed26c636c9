# Every reading command on a synthetic trace, and on one that is ten times as long.
# shellcheck shell=bash disable=SC2154 # in_turns sets the variables
hooks=${SCALE_HOOKS:-2000000}

commands=(
    info dump calls stats tprof "post -r" explain "filter -o /dev/null"
    "export --format perfetto -o /dev/null" "export --format chrome -o /dev/null"
    "export --format folded -o /dev/null" "export --format pprof -o /dev/null"
    "view -o page.html"
)

# cost COUNT: nanoseconds of CPU time for each hook of COUNT.nrm2. Leaves the peak KB in COUNT.peak.
cost() {
    local TIMEFORMAT='%3U + %3S'
    { time quietly /usr/bin/time -f %M -o "$1.peak" swtrace "${words[@]}" "$1.nrm2" >/dev/null 2>&3; } 3>&2 2>seconds
    calculate "($(<seconds)) * 1e9 / $1"
}
small() { cost "$hooks"; }
large() { cost $((10 * hooks)); }

for count in "$hooks" $((10 * hooks)); do
    "$PROGRAMS/synthetic" work 4 "$count" >"$count.nrm2"
done
for command in "${commands[@]}"; do
    read -ra words <<<"$command"
    name=${command/--format /}
    in_turns 3 small large
    row "${name% -*}, for each hook at 10× the size" "$large" "at 1×" "$small" ns at-most 1.25
    row "${name% -*}, memory at 10× the size" "$(<$((10 * hooks)).peak)" "at 1×" "$(<"$hooks.peak")" KB at-most 1.1
done
rm -f ./*.nrm2 page.html
