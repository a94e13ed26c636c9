# An sshd on loopback for a whole file of tests; load it after `common`. It has its own keys, and in
# its mount namespace its own users, sudoers, /run, /var/tmp and /dev/shm.
# shellcheck shell=bash disable=SC2016,SC2034 # another shell expands these; the tests use the rest

FAR=$BATS_FILE_TMPDIR/far

write_far_files() {
    mkdir -p "$FAR"/{bin,home,noisy}
    local key
    for key in host user; do
        ssh-keygen -q -t ed25519 -N '' -f "$FAR/$key"
    done
    echo "target $(<"$FAR/host.pub")" >"$FAR/known_hosts"
    cat >"$FAR/passwd" <<END
root:*:0:0::$FAR/home:/bin/sh
far:*:0:0::$FAR/home:/bin/sh
noisy:*:0:0::$FAR/noisy:/bin/bash
csh:*:0:0::$FAR/noisy:/bin/tcsh
plain:*:65534:65534::$FAR/home:/bin/sh
sshd:*:65533:65534::/run/sshd:/bin/false
END
    cat >"$FAR/sudoers" <<END
Defaults !fqdn, !pam_acct_mgmt, !pam_session, !syslog, env_keep += SWTRACE_DIR
Defaults secure_path="$BUILD/bin:/usr/bin:/bin"
plain ALL=(root) NOPASSWD: $BUILD/bin/swtrace
END
    cat >"$FAR/sshd_config" <<END
ListenAddress 127.0.0.1
HostKey $FAR/host
AuthorizedKeysFile $FAR/user.pub
AuthenticationMethods publickey
PermitRootLogin yes
PermitUserRC no
StrictModes no
PidFile none
AcceptEnv SWTRACE_DIR
SetEnv PATH=$BUILD/bin:/usr/bin:/bin
END
    cat >"$FAR/ssh_config" <<END
User far
IdentityFile $FAR/user
IdentityAgent none
UserKnownHostsFile $FAR/known_hosts
GlobalKnownHostsFile none
HostKeyAlias target
KexAlgorithms curve25519-sha256
BatchMode yes
SendEnv SWTRACE_DIR
END
    printf '#!/bin/sh\nexec %s -F %s "$@"\n' "$(command -v ssh)" "$FAR/ssh_config" >"$FAR/bin/ssh"
    chmod a+rX -R "$FAR"/{bin,home,noisy,passwd,user.pub}
    chmod a+x "$FAR" "$FAR/bin/ssh"
    chmod 440 "$FAR/sudoers"
}

sshd_has_answered() {
    grep -q 'Server listening' "$FAR/log" || ! kill -0 "$SSHD" 2>/dev/null
}

start_sshd() {
    local sshd
    sshd=$("$ROOT/tests/sshd")
    write_far_files
    for _ in {1..20}; do
        PORT=$((20000 + RANDOM % 10000))
        : >"$FAR/log"
        unshare --mount sh -ec 'for folder in /run /var/tmp /dev/shm; do
                mount -t tmpfs -o size=1G far $folder
            done
            mkdir -m 755 /run/sshd
            mount --bind "$0/passwd" /etc/passwd
            mount --bind "$0/sudoers" /etc/sudoers
            exec "$1" -D -e -f "$0/sshd_config" -p "$2"' "$FAR" "$sshd" $PORT &>"$FAR/log" 3>&- &
        SSHD=$!
        wait_until sshd_has_answered
        export SSHD PORT PATH=$FAR/bin:$PATH TARGET=ssh://127.0.0.1:$PORT
        ! grep -q 'Server listening' "$FAR/log" || return 0
    done
    fail "sshd does not start" "$(<"$FAR/log")"
}

stop_sshd() {
    kill "$SSHD"
}

# far_path PATH: the same file, as seen from here.
far_path() {
    echo "/proc/$SSHD/root$1"
}

far_files() {
    checked find "$(far_path /var/tmp)" "$(far_path /dev/shm)" -mindepth 1
}

# start_relay BYTES [stall]: sets RELAY and RELAYED, a target; see programs/faults/relay.c.
start_relay() {
    background "$PROGRAMS/relay" "$PORT" "$@" >relay.port
    RELAY=$!
    wait_until test -s relay.port
    RELAYED=ssh://127.0.0.1:$(<relay.port)
}

# fetch_as_told FILE: runs the command that a broken recording has printed there, past the relay.
fetch_as_told() {
    local command
    command=$(grep '^  swtrace fetch' "$1") || fail "no command in: $(<"$1")" || return
    eval "${command/$RELAYED/$TARGET}"
}
