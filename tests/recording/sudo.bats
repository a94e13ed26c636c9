#!/usr/bin/env bats
# Under sudo, files have the invoking user's rights. The user is `nobody`, at work in $WORK/home.
# $WORK/roots is a folder of root's, with a file that only root may read.
# bats file_tags=host
# shellcheck disable=SC2016,SC2154 # other shells expand these, and bats sets $stderr

load ../common
load ../recording

SUDO=(env SUDO_UID=65534 SUDO_GID=65534)

setup() {
    common_setup
    install -d -o 65534 -g 65534 home
    install -d roots
    (umask 077 && echo 'secret = 1' >roots/secret.ini)
    SECRET=$WORK/roots/secret.ini
    # fetch must fail before it connects.
    install -D /bin/false bin/ssh
    PATH=$WORK/bin:$PATH
    cd home || return
    swtrace record -q -o input.nrm2 -- "$WRITER" -n 5
}

assert_roots_untouched() {
    assert_equal "$(ls -A "$WORK/roots") $(stat -c %u:%a "$SECRET") $(<"$SECRET")" \
        'secret.ini 0:600 secret = 1'
}

# Each line is a command that writes the file NAME.
writers() {
    cat <<END
record -q -o $1 -- true
record -q -t wrap -o $1 -- true
filter -o $1 input.nrm2
export --format chrome -o $1 input.nrm2
view -o $1 input.nrm2
record -F 5 --save-config ./$1
ai 0.1 1 -l $1
fetch -o $1 ssh://target folder
END
}

# refused_by_all NAME
refused_by_all() {
    local command
    while read -r command; do
        # shellcheck disable=SC2086 # several words
        run -1 "${SUDO[@]}" swtrace $command </dev/null
        assert_matches "$command: $output" 'cannot write .*Permission denied to the user who ran sudo'
        assert_roots_untouched
    done < <(writers "$1")
}

@test "no command follows the user's link to a file of root's, or makes one there" {
    as_nobody ln -s "$SECRET" link
    as_nobody ln -s ../roots/new dangling
    as_nobody ln -s ../roots folder
    local name
    for name in link dangling folder/secret.ini folder/new; do
        refused_by_all $name
    done
}

@test "no command replaces a file of root's, or writes to root's FIFO or device" {
    ln "$SECRET" hard
    mkfifo -m 644 fifo
    mknod -m 644 device c 1 3
    install -m 644 /dev/null empty
    local name
    for name in ../roots/secret.ini hard fifo device empty; do
        refused_by_all $name
    done
    assert_equal "$(stat -c %u hard fifo device empty | xargs)" '0 0 0 0'
}

@test "default names, partial files and snapshots follow no link either" {
    local name
    for name in swtrace.nrm2 tprof.out post.show swtrace.html x.nrm2.partial x.1.nrm2.partial; do
        as_nobody ln -s "$SECRET" $name
    done
    run -1 "${SUDO[@]}" swtrace record -- true
    run -1 "${SUDO[@]}" run.tprof --pid $$ -s 0 -r 0.01
    run -1 "${SUDO[@]}" post input.nrm2
    run -1 "${SUDO[@]}" post -showx input.nrm2
    run -1 "${SUDO[@]}" swtrace view input.nrm2
    as_nobody cp input.nrm2 x.nrm2
    "${SUDO[@]}" swtrace record -q -o x.nrm2 -- true
    run -139 "${SUDO[@]}" swtrace record -q -o x.nrm2 --trigger crash -- sh -c 'kill -SEGV $$'
    assert_equal "$(stat -c %u x.nrm2 x.2.nrm2 | xargs)" '65534 65534'
    assert_roots_untouched
}

@test "a folder that becomes a link during the recording leads root nowhere" {
    as_nobody mkdir out
    as_nobody cp input.nrm2 out/secret.ini
    "${SUDO[@]}" swtrace record -q -o out/secret.ini -- sh -c 'mv out old; ln -s ../roots out; "$0"' "$WRITER"
    verify old/secret.ini
    assert_counts kept=1000 complete=1
    run -1 "${SUDO[@]}" swtrace record -o old/x.nrm2 --trigger crash -- \
        sh -c 'mv old older; ln -s ../roots old; kill -SEGV $$'
    assert_roots_untouched
}

@test "a facility writes with the rights of the user who chose the name, whoever turns it off" {
    local mode
    for mode in cont wrap; do
        "${SUDO[@]}" swtrace init --pid $$ -t $mode -f $mode.nrm2
        as_nobody ln -s "$SECRET" $mode.nrm2
        run -1 sh -c 'swtrace on && swtrace off'
        assert_contains "$output" 'Permission denied'
        swtrace free
    done
    swtrace init --pid $$ -t cont -f own.nrm2
    swtrace on
    run -1 "${SUDO[@]}" swtrace get wrap.nrm2
    "${SUDO[@]}" swtrace get mine.nrm2
    assert_equal "$(stat -c %u mine.nrm2)" 65534
    assert_roots_untouched
}

@test "the drain of a facility starts its next file with the user's rights" {
    start_writer "$WRITER" -w -n 10000
    "${SUDO[@]}" swtrace init --pid "$STARTED" -t cont -f own.nrm2
    swtrace enable user
    swtrace on
    "${SUDO[@]}" swtrace get first.nrm2
    as_nobody ln -s "$SECRET" own.nrm2
    write_batch
    sleep 0.3
    assert_roots_untouched
    rm own.nrm2
    wait_until test -s own.nrm2
    assert_equal "$(stat -c %u own.nrm2)" 65534
}

@test "a program that uses the classic calls saves with the user's rights, and keeps its own" {
    as_nobody ln -s "$SECRET" link
    run -0 "${SUDO[@]}" "$PROGRAMS/classic_saver" link mine.nrm2
    assert_contains "${lines[0]}" 'Permission denied to the user who ran sudo'
    assert_equal "${lines[*]:1}" 'success unchanged'
    assert_equal "$(stat -c %u mine.nrm2)" 65534
    assert_roots_untouched
}

@test "root's file is not read out as a configuration, a part or through a link" {
    as_nobody ln -s "$SECRET" link.ini
    local name
    for name in link.ini "$SECRET"; do
        run -2 "${SUDO[@]}" swtrace config show "$name"
        assert_contains "$output" 'Permission denied'
        run -1 "${SUDO[@]}" swtrace fetch --part "$name" ssh://target folder
        assert_contains "$output" "cannot read $name: Permission denied"
    done
    install -m 600 input.nrm2 private.nrm2
    "${SUDO[@]}" swtrace dump private.nrm2 >/dev/null
    as_nobody ln -s private.nrm2 soft
    ln private.nrm2 hard
    for name in soft hard; do
        run -1 "${SUDO[@]}" swtrace filter -o copy $name
        assert_contains "$output" 'Permission denied'
    done
}

@test "in a folder of root's, the user gets a new file and can replace it" {
    chmod 700 ../roots
    ln -s roots ../logs
    local count
    for count in 1 2; do
        "${SUDO[@]}" swtrace record -q -o ../logs/x.nrm2 -- "$WRITER" -n $count
        "${SUDO[@]}" swtrace export -o ../roots/x.json ../roots/x.nrm2
        assert_equal "$("${SUDO[@]}" swtrace dump --major 0x77 --format jsonl ../roots/x.nrm2 | wc -l)" $count
    done
    "${SUDO[@]}" swtrace record -F 5 --save-config ../roots/new.ini
    "${SUDO[@]}" swtrace config check ../roots/new.ini
    cd ../roots
    assert_equal "$(stat -c %n:%u -- * | xargs)" 'new.ini:0 secret.ini:0 x.json:65534 x.nrm2:65534'
}

@test "the user's groups count, and root's do not" {
    install -d -o 12345 -g 4242 -m 770 team
    install -d -o 12345 -g 0 -m 770 wheel
    { cat /etc/group && echo 'team:x:4242:nobody'; } >group
    run -1 "${SUDO[@]}" swtrace filter -o team/x.nrm2 input.nrm2
    run -1 setpriv --groups 0 "${SUDO[@]}" swtrace filter -o wheel/x.nrm2 input.nrm2
    unshare --mount sh -c 'mount --bind group /etc/group && "$@"' sh \
        "${SUDO[@]}" swtrace record -q -o team/x.nrm2 -- true
    assert_equal "$(stat -c %u team/x.nrm2)" 65534
}

@test "standard output, a shell's pipe and /dev/null are written as ever" {
    assert_equal "$("${SUDO[@]}" swtrace record -q -o /dev/stdout -- true | head -c 4)" NRM2
    "${SUDO[@]}" swtrace filter -o /dev/stdout input.nrm2 >copy.nrm2
    "${SUDO[@]}" swtrace dump <(cat copy.nrm2) >/dev/null
    "${SUDO[@]}" swtrace record -q -o /dev/null -- true
    run -1 "${SUDO[@]}" swtrace filter -o /dev/stdin input.nrm2 <"$SECRET"
    assert_roots_untouched
}

@test "the far end of --target has the rights of the user who ran sudo there" {
    printf '#!/bin/bash\nexec %s sh -c "${*: -1}"\n' "${SUDO[*]}" >"$WORK/bin/ssh"
    as_nobody ln -s ../roots folder
    run -1 swtrace record --target ssh://target --collect file --target-dir folder -- true </dev/null
    assert_contains "$output" 'cannot make a folder in folder on target: Permission denied'
    swtrace record -q --target ssh://target --collect file --target-dir ../roots -- "$WRITER" </dev/null
    assert_whole 1000
    assert_roots_untouched

    as_nobody mkdir swtrace-planted
    ln "$SECRET" swtrace-planted/trace.nrm2
    run -1 swtrace fetch -o - ssh://target swtrace-planted
    assert_contains "$output" 'trace.nrm2: Permission denied'
    refute_contains "$output" secret
}
