#!/usr/bin/env bats
# Log configurations: the format, the lookup, overriding, saving, and what a file may not do.
# shellcheck disable=SC2154 # bats sets $stderr

load ../common

SAMPLES=$ROOT/tests/samples

setup() {
    common_setup
    export XDG_CONFIG_HOME=$WORK/xdg
    mkdir .git
}

# The lines of a configuration after its version, parted by |.
flat() {
    sed '1,2d; /^$/d' | paste -sd '|'
}

# saved OPTION...: the settings that these options come to.
saved() {
    swtrace record "$@" --save-config - | flat
}

# refused TEXT PART: a file with this text is refused with a message that has this part.
refused() {
    printf '%b' "$1" >bad.ini
    run -2 swtrace record --config bad.ini -- touch ran
    assert_contains "$output" "swtrace: bad.ini:$2" && [[ ! -e ran ]]
}

under_sudo() {
    SUDO_UID=65534 SUDO_GID=65534 "$@"
}

# bats test_tags=host
@test "the stored samples load whole, and between them use every key" {
    run -0 swtrace config check "$SAMPLES"/*-1.ini
    assert_equal "$(swtrace config show "$SAMPLES/every-key-1.ini" | grep -c ' = ')" \
        "$(grep -c '^[^;]* = ' "$SAMPLES/every-key-1.ini")"
    run -0 swtrace config show "$SAMPLES/every-key-1.ini"
    assert_contains "$output" 'description = "Every key; \"quoted\", café"'
    assert_contains "$output" $'buffer-size = 2M\nsection-size = 128K\n'
    assert_contains "$output" $'function = draw*\nfunction = libz:inflate\nno-function = std::*\n'
    local option
    for option in $(checked swtrace record --help | sed -n 's/^  \(-.,\|   \) --\([a-z-]*\).*/\2/p'); do
        grep -qE "^(no-)?${option#no-} = " "$SAMPLES"/*.ini ||
            refused "$option = yes" "1: a configuration cannot hold $option"
    done
}

# bats test_tags=host
@test "a saved configuration loads as exactly the same settings" {
    local long odd=$' a;b #c "d" \\e\vf\xff\e[1m é '
    long=$(printf 'x%.0s' {1..1500})
    swtrace record -a -e sched:wide,syscall/openat -e irq:off --no-stacks --no-quiet -s '8 MB' \
        --function "$odd" --function "$long" --function "'q'" --sympath '#x' --no-translate \
        --save-config one.ini
    swtrace record --config one.ini --save-config two.ini
    cmp one.ini two.ini
    assert_equal "$(flat <one.ini)" '[record]|all = yes|buffer-size = 8 MB|stacks = no|function = " a;b #c \"d\" \\e\x0bf\xff\x1b[1m \xc3\xa9 "|function = '"$long|function = \"'q'\""'|quiet = no|[events]|sched = wide|syscall/openat = on|irq = off|[symbols]|sympath = "#x"|translate = no'
    [[ ! -e swtrace.nrm2 ]]
}

# bats test_tags=host
@test "the command line overrides the file, wherever --config stands" {
    printf '%s\n' 'all = yes' 'rate = 50' 'duration = 5s' 'stacks = no' 'function = a' \
        'function = b' 'quiet = yes' >c.ini
    local options=(-p 1 --tprof-event page-faults --stacks --function c --no-quiet --unset duration)
    local expected='[record]|pid = 1|tprof-event = page-faults|stacks = yes|function = c|quiet = no'
    assert_equal "$(saved --config c.ini "${options[@]}")" "$expected"
    assert_equal "$(saved "${options[@]}" --config c.ini)" "$expected"
    echo 'mode = cont' >c.ini
    assert_equal "$(saved --config c.ini --trigger crash)" '[record]|trigger = crash'
}

# bats test_tags=host
@test "-e replaces the file's events, unless it only turns some off" {
    printf '%s\n' '[events]' 'mark = on' 'sched/dispatch = wide' >c.ini
    assert_equal "$(saved --config c.ini -e irq)" '[events]|irq = on'
    assert_equal "$(saved --config c.ini -e sched:off)" '[events]|mark = on|sched = off'
    assert_contains "$(saved --config c.ini -e sched:off,mark:off)" '|all = off'
}

# bats test_tags=host
@test "a name is the project's, then the user's, then a shipped one, also from a subfolder" {
    assert_contains "$(saved --config cpu)" 'tprof = on'
    swtrace record -F 11 --save-config "$XDG_CONFIG_HOME/swtrace/cpu.ini"
    assert_equal "$(saved --config cpu)" '[record]|rate = 11'
    mkdir -p src/deep
    cd src/deep
    swtrace record -F 22 --save-config cpu
    [[ -f $WORK/.swtrace/cpu.ini ]]
    assert_equal "$(saved --config cpu)" '[record]|rate = 22'
    assert_equal "$(swtrace config list --format jsonl | jq -r '"\(.name) \(.place) \(.hidden)"' | paste -sd ,)" \
        'cpu project false,cpu user true,cpu shipped true,io shipped false,latency shipped false'
    run -2 swtrace record --config latenzy -- true
    assert_contains "$output" 'the nearest are latency'
}

# bats test_tags=host
@test "a project folder that a stranger could have made is not used" {
    swtrace record -F 22 --save-config cpu
    chown 12345 .swtrace
    run -0 --separate-stderr swtrace config show cpu
    assert_contains "$stderr" 'belongs to another user'
    assert_contains "$output" 'tprof = on'
}

# bats test_tags=host
@test "check reports every wrong file, and list still lists the others" {
    mkdir .swtrace
    echo 'rate = x' >.swtrace/a.ini
    echo 'mode = y' >.swtrace/b.ini
    run -1 swtrace config check
    assert_matches "$output" 'a.ini:1: rate takes.*b.ini:1: mode takes.*latency: ok'
    run -0 --separate-stderr swtrace config
    assert_matches "$output" 'b +project +\(has an error\).*io +shipped'
}

# bats test_tags=host
@test "a file as people save and type it reads like a clean one" {
    local text expected='[record]|mode = wrap|buffer-size = 8 MB|stacks = no|[events]|sched = wide'
    for text in \
        '\xef\xbb\xbf[record]\r\nmode = wrap\r\nbuffer-size = 8 MB\r\nstacks = no\r\n[events]\r\nsched = wide\r\n' \
        '[record]\rmode=wrap\rbuffer-size=8 MB\rno-stacks=yes\r[events]\rsched:wide' \
        ' [ Record ] ; x\n\tMODE =  wrap \n   Buffer_Size = "8 MB" # y\n  --stacks = False\n[EVENTS]\n Sched = WIDE\n' \
        "mode\xc2\xa0=\xc2\xa0wrap\nmode = 'wrap'\nbuffer size = 8\xc2\xa0MB\nstacks = off\n# caf\xe9\nevents = sched:wide"; do
        printf '%b' "$text" >c.ini
        assert_equal "$(saved --config c.ini)" "$expected"
    done
}

# bats test_tags=host
@test "a wrong key, value or size is reported with its file and line" {
    refused '[record]\n\nbufer-size = 1M' "3: unknown key 'bufer-size'; the nearest that"
    refused '#\r\nbuffer-size = 8 QB' "2: buffer-size takes a size"
    refused 'mode = wrap\nbuffer-size = 5G' '2: a buffer can take at most'
    refused 'rate = 4000000000' '1: '
    refused '[events]\nsched = on\nsyscal = on' "3: unknown event 'syscal'"
    refused 'events = sched, =x' "1: '=x' is no event"
    refused '[events]\nsched = very' '2: sched takes on, off, fast or wide'
    refused 'mode = wrap\ncount = 5' '2: count counts the events of --tprof-event'
    refused 'stacks = maybe' '1: stacks takes yes or no'
    refused '[record]\nsympath = x' '2: sympath belongs under [symbols]'
    refused '[symbols]\nmap = x' '2: map takes'
    refused '[recrod]\nrate = 1' '2: this stands under the unknown heading [recrod]'
    refused 'target = ssh://127.0.0.1:1\nmode = warp' '2: mode takes'
    refused 'mode = \x1b[2J' "1: mode takes norm, wrap or cont, not '\\"
}

# bats test_tags=host
@test "a file that could be misread is refused, with the cause" {
    refused '\xff\xfem\0o\0' '1: this is UTF-16'
    refused 'function = caf\xe9' '1: this is not UTF-8'
    refused 'function = \xe2\x80\x9ca\xe2\x80\x9d' '1: the value has typographic quotes'
    refused 'function = "a' '1: the closing quote is missing'
    refused 'rate = 1\nrate = 2' '2: rate has another value in line 1'
    refused 'function = a\n  b' '2: expected KEY = VALUE'
    refused '[record] rate = 5' '1: a heading stands alone'
    refused 'new-key = 1\n[swtrace]\nversion = 2\n{' '3: this configuration has version 2'
}

# bats test_tags=host
@test "a file, a line or a list past its limit is refused" {
    refused "function = $(printf 'x%.0s' {1..16400})" '1: a line can have at most 16384 bytes'
    refused "$(yes 'sympath = a' | head -2001)" '2001: a configuration can have at most 2000 settings'
    run -2 swtrace config show /dev/zero
    assert_contains "$output" 'at most 64 KB'
}

# bats test_tags=host
@test "a configuration names no command, and no output but a trace" {
    refused 'command = touch ran' '1: a configuration cannot name a command'
    refused 'target-swtrace = ./x' '1: a configuration cannot hold target-swtrace'
    refused 'config = other' '1: a configuration cannot hold config'
    refused 'output = .profile' "1: in a configuration, the output's name must end in .nrm2"
    echo precious >notes
    ln -s notes link.nrm2
    refused 'output = link.nrm2' '1: link.nrm2 is a link to'
    ln -s .git/hook dangling.nrm2
    refused 'output = dangling.nrm2' '1: dangling.nrm2 is a link to'
    refused 'output = "a\\x1bb.nrm2"' "1: in a configuration, the output's name cannot have control"
    ln -s notes swtrace.nrm2
    echo 'rate = 5' >c.ini
    run -2 swtrace record --config c.ini -- true
    assert_contains "$output" 'swtrace.nrm2 is a link to'
    assert_equal "$(<notes)$(ls .git)" precious
}

@test "a glob that matches nothing is reported with its line, and a file's text is escaped" {
    printf 'function = %s\n' mai? mainn main '*main' >c.ini
    run -1 swtrace record --config c.ini -- "$PROGRAMS/writer"
    assert_contains "$output" "c.ini:2: function 'mainn' matches no function"
    printf '%s\n' 'trigger = "span:\x1b[2J>1s"' >c.ini
    run -0 swtrace record --config c.ini -e mark -- true
    assert_contains "$output" 'span:\x1b[2J>1s'
}

# bats test_tags=host
@test "under sudo a name has the invoking user's rights, and what is saved is that user's" {
    chown 65534 .
    under_sudo swtrace record -F 5 --save-config mine
    assert_equal "$(stat -c %u:%g .swtrace .swtrace/mine.ini | paste -sd ' ')" '65534:65534 65534:65534'
    mkdir roots
    (umask 077 && echo 'secret = 1' >roots/file.ini)
    ln -s ../roots/file.ini .swtrace/link.ini
    run -2 under_sudo swtrace config show link
    assert_contains "$output" 'Permission denied'
    run -1 under_sudo swtrace record --save-config link
    assert_equal "$(<roots/file.ini)" 'secret = 1'
    echo 'output = roots/x.nrm2' >>.swtrace/mine.ini
    run -2 under_sudo swtrace record --config mine -- true
    assert_contains "$output" 'mine.ini:6: only sudo lets you write '"$WORK/roots/x.nrm2"
    ln -s ../x.nrm2 roots/x.nrm2
    run -2 under_sudo swtrace record --config mine --trigger crash -- true
    assert_contains "$output" 'only sudo lets you write'
    under_sudo swtrace record -F 6 --save-config roots/typed.ini
    assert_equal "$(flat <roots/typed.ini)" '[record]|rate = 6'
}

# bats test_tags=host
@test "saving needs no privileges, and a failure destroys nothing" {
    chown 65534 .
    as_nobody swtrace record -a -F 5 --save-config c.ini
    run -2 swtrace record -F 6 -s 9G --save-config c.ini
    run -1 bash -c 'ulimit -f 0; swtrace record -F 7 --save-config c.ini 2>&1'
    assert_contains "$output" 'cannot write c.ini: File too large'
    assert_equal "$(flat <c.ini)" '[record]|all = yes|rate = 5'
    echo precious >notes.txt
    run -1 swtrace record --save-config notes.txt
    assert_equal "$(<notes.txt) $(find . -name '.swtrace.*')" 'precious '
}

@test "a recording follows its configuration, and its trace gives the settings back" {
    printf '%s\n' 'output = one.nrm2' 'quiet = yes' 'group = 0' 'buffer-size = 1M' \
        "sympath = $(printf 'x%.0s' {1..3000})" '[events]' '0x77 = on' >c.ini
    run -0 --separate-stderr swtrace record --config c.ini -t norm -- "$PROGRAMS/writer" -n 10
    assert_equal "$stderr" 'swtrace: c.ini:3 sets --group 0'
    assert_equal "$(swtrace info --format jsonl one.nrm2 | jq -c '.majors | del(.fact, .mte)')" '{"0x77":10}'
    assert_matches "$(swtrace info one.nrm2)" $'settings +\\[swtrace\\]\n.* mode = norm\n'
    assert_matches "$(swtrace config show one.nrm2 | flat)" \
        '^\[record\]\|mode = norm\|buffer-size = 1M\|section-size = 64K\|group = 0\|quiet = yes\|\[events\]\|0x77 = on\|\[symbols\]\|sympath = x{3000}$'
    swtrace record --config one.nrm2 -o two.nrm2 -- true
    assert_equal "$(checked swtrace config show two.nrm2)" "$(checked swtrace config show one.nrm2)"
}

@test "a classic facility's trace has its settings too" {
    background sleep 60
    swtrace init --pid $! -s 1
    swtrace enable 0x77:wide sched/wakeup syscall/openat:wide
    swtrace on
    swtrace off
    swtrace get
    assert_equal "$(saved --config swtrace.nrm2)" '[record]|mode = norm|buffer-size = 1048576|section-size = 65536|[events]|all = off|0x77 = wide|sched/wakeup = fast|syscall/openat = wide'
}

@test "the reading commands take the symbol section, and the command line overrides it" {
    swtrace record -q -e 0x77:wide -- "$PROGRAMS/writer" -n 1
    printf '%s\n' 'group = no-such-group' 'translate = no' 'sympath = absent' >c.ini
    local named numbered
    named=$(swtrace dump --major 0x77)
    numbered=$(swtrace dump --major 0x77 --no-translate)
    [[ $named != "$numbered" ]]
    run -0 --separate-stderr swtrace dump --major 0x77 --config c.ini
    assert_equal "$output" "$numbered"
    assert_contains "$stderr" 'cannot search absent'
    run -0 swtrace dump --major 0x77 --translate --sympath . --config c.ini
    assert_equal "$output" "$named"
    echo 'map = x' >>c.ini
    run -2 swtrace stats --config c.ini
    assert_contains "$output" 'c.ini:4: map takes'
}

@test "each shipped configuration records" {
    local name
    for name in cpu io latency; do
        swtrace record -q --config $name -s 1M -o $name.nrm2 -- cat /dev/null
    done
    assert_equal "$(swtrace info --format jsonl cpu.nrm2 | jq '.majors.syscall')" null
    assert_contains "$(swtrace dump --major syscall io.nrm2)" /dev/null
    assert_contains "$(swtrace dump latency.nrm2)" fault/user
}
