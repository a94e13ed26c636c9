#!/usr/bin/env bats
# The two promises, against what scripts/record-release stored for every release.
# bats file_tags=host
# shellcheck disable=SC2046 # pkg-config prints several words

load ../common

RELEASES=("$ROOT"/tests/abi/*/)
SAMPLES=("$ROOT"/tests/samples/*/*.nrm2)

# shortfalls STORED TODAY: of two files of rows. jq 1.6 rounds long numbers, so they become text.
shortfalls() {
    local exact='s/([,:[])(-?[0-9]{16,})\b/\1"\2"/g'
    sed -E "$exact" "$1" >stored.rows && sed -E "$exact" "$2" >today.rows &&
        jq -nr --slurpfile stored stored.rows --slurpfile today today.rows -f "$ROOT/tests/release/rows.jq"
}

# assert_kept PART [TRACE]
assert_kept() {
    local release gone
    "$ROOT/tests/release/describe" "$@" >today
    for release in "${RELEASES[@]}"; do
        [[ -s $release$1.txt ]]
        gone=$(LC_ALL=C comm -23 "$release$1.txt" today)
        [[ ! $gone ]] || fail "$release$1.txt has what is now changed or gone:" "$gone"
    done
}

@test "every stored trace gives the rows that its release gave" {
    local trace command found
    for trace in "${SAMPLES[@]}"; do
        for command in info dump calls stats explain tprof; do
            (cd "${trace%/*}" && swtrace $command --format jsonl "${trace##*/}") >today
            [[ -s today ]]
            found=$(shortfalls "${trace%.nrm2}.$command.jsonl" today)
            [[ ! $found ]] || fail "swtrace $command $trace:" "$found"
        done
    done
}

@test "rows may gain keys, and may not lose or change any" {
    echo '{"a":18446744073709551615,"b":[{"c":null}]}' >stored
    against() {
        shortfalls stored <(echo "$1")
    }
    assert_equal "$(against '{"new":1,"a":18446744073709551615,"b":[{"c":null,"d":2}]}')" ''
    assert_contains "$(against '{"a":18446744073709551614,"b":[{"c":null}]}')" 'rows[0].a was'
    assert_equal "$(against '{"a":18446744073709551615,"b":[{}]}')" 'rows[0].b[0].c is missing'
    assert_equal "$(against '')" 'rows had 1 items and has 0'
}

@test "every stored trace converts, and passes through filter" {
    local trace format
    for trace in "${SAMPLES[@]}"; do
        for format in perfetto pprof; do
            swtrace export --format $format -o converted "$trace"
        done
        swtrace filter --name request -o part.nrm2 "$trace"
        assert_equal "$(swtrace stats --name request --format jsonl part.nrm2 | jq .count)" 3
    done
}

@test "the libraries keep their names and versions, and a new name has a new version" {
    assert_kept libraries
    run -1 grep -P '\.so exports (?!__cyg_profile_|[A-Z0-9]+_[0-9.]+$)[^@]*$' today
    local release version
    for release in "${RELEASES[@]}"; do
        grep -q @ "$release/libraries.txt"
        while read -r version; do
            assert_equal "$(grep "@$version\$" today)" "$(grep "@$version\$" "$release/libraries.txt")"
        done < <(sed -n 's/.*@//p' "$release/libraries.txt" | sort -u)
    done
}

@test "the headers keep their signatures, layouts, constants and macros" {
    assert_kept headers
}

@test "the recorder keeps what the markers of built programs count on" {
    assert_kept markers
}

@test "the commands keep their options, choices and columns" {
    assert_kept commands "${SAMPLES[0]%/*}/plain.nrm2"
}

@test "each release's program runs with today's libraries, built with its own headers or today's" {
    local release headers
    for release in "${RELEASES[@]}"; do
        for headers in "$release/include" "$BUILD/include"; do
            cc -Wall -Wextra -Werror -I"$headers" "$release/program.c" \
                $(pkg-config --libs perfutil nrm2) -o program
            ./program own.nrm2 >out
            diff "$release/program.out" out
        done
    done
}
