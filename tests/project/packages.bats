#!/usr/bin/env bats
# The two ways to get swtrace, each from a git URL and with the sources gone: the Debian packages,
# and `make install`. Both are installed into throw-away copies of this machine's root.
# bats file_tags=host
# shellcheck disable=SC2016 # other shells expand these variables

load ../common

# As an ordinary user, with nothing of the tests' environment.
as_builder() {
    "${AS_NOBODY[@]}" env -i PATH=/usr/bin:/bin HOME="$BATS_FILE_TMPDIR/home" "$@"
}

setup_file() {
    export HERE=$BATS_FILE_TMPDIR
    mkdir "$HERE/home"
    cd "$HERE/home" || return
    # A repository of the files as they are now, committed or not.
    git init -q --bare origin.git
    local git=(git --git-dir=origin.git --work-tree="$ROOT" -c user.name=test -c user.email=test@invalid)
    "${git[@]}" add -A
    "${git[@]}" commit -qm Sources
    chown -R 65534:65534 .
    as_builder git clone -q "file://$HERE/home/origin.git" clone

    # Side by side, since much of the packaging runs on one CPU.
    as_builder make -C clone -j"$(nproc)" BUILD=build/plain installable >../plain.log 2>&1 3>&- &
    as_builder make -C clone deb >../deb.log 2>&1 || fail "$(tail -n 40 ../deb.log)"
    wait $! || fail "$(tail -n 40 ../plain.log)"
    as_builder git -C clone status --porcelain --ignored >../status
    ls >../beside
    mkdir ../debs
    mv clone/build/deb/*.deb ../debs
}

# in_copy_of_root SCRIPT: runs it as root, in a mount namespace whose / forgets every change. There
# the checkout is empty, the packages are in /tmp/debs, and the clone is in /tmp/clone.
in_copy_of_root() {
    mkdir layers
    cp "$ROOT/examples/cmake/server.c" .
    unshare --mount bash -euc '
        mount -t tmpfs tmpfs layers
        mkdir layers/{upper,work,root}
        mount -t overlay overlay -o lowerdir=/,upperdir=layers/upper,workdir=layers/work layers/root
        mkdir -p "layers/root$1"
        for folder in "$1" /tmp /run /usr/local; do mount -t tmpfs tmpfs "layers/root$folder"; done
        for folder in /dev /proc /sys; do mount --rbind $folder layers/root$folder; done
        cp -a server.c "$HERE/debs" layers/root/tmp
        mkdir layers/root/tmp/clone
        mount --bind "$HERE/home/clone" layers/root/tmp/clone
        cd layers/root
        pivot_root . mnt
        umount --lazy /mnt
        cd /tmp
        exec env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin SWTRACE_DIR=/tmp/run bash -euc "$2"
    ' - "$ROOT" "$1"
}

MAIN_JOB='
    umount /tmp/clone
    cc server.c $(pkg-config --cflags --libs swtrace) -o server
    swtrace record -- ./server
    swtrace explain --slowest 1
    swtrace stats --name request --format jsonl
    command -v swtrace
    ldd server'

assert_main_job() {
    assert_matches "$output" 'request took [0-9.]+ m?s, .* more than the median: it slept'
    assert_contains "$output" '"name":"request","count":100,'
    refute_contains "$output" 'swtrace: warning'
}

field() {
    dpkg-deb --field "$HERE/debs/$1"_*.deb "$2"
}

@test "the packages run the README's main job without the sources, and go without a trace" {
    run -0 in_copy_of_root '
        rm -f /var/lib/man-db/auto-update
        dpkg --force-unsafe-io --install debs/*.deb >/dev/null
        '"$MAIN_JOB"'
        echo "#include <nrm2.h>
              #include <perfutil.h>
              int main(void) { return IsTraceOn() || nrm2_open(\"absent\", 0, 0); }" >both.c
        cc both.c $(pkg-config --cflags --libs perfutil nrm2) -o shared; ./shared
        cc -static both.c $(pkg-config --static --cflags --libs perfutil nrm2) -o static; ./static
        grep -q "^ExecStart=/usr/bin/swtrace " /lib/systemd/system/swtrace-flight.service
        test -z "$(find /etc/systemd -name "swtrace*")"
        dpkg --purge $(ls debs | sed "s/_.*//") >/dev/null
        test -z "$(find /usr/{bin,include,lib/*-linux-gnu,lib/systemd} -maxdepth 2 -name "*swtrace*")"'
    assert_main_job
    assert_contains "$output" $'\n/usr/bin/swtrace\n'
    assert_contains "$output" "/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)/libswtrace.so.1"
}

@test "a build from a git URL runs the README's main job without the sources" {
    run -0 in_copy_of_root "make -s -C clone BUILD=build/plain install; $MAIN_JOB"
    assert_main_job
    assert_contains "$output" $'\n/usr/local/bin/swtrace\n'
    assert_contains "$output" /usr/local/lib/libswtrace.so.1
}

@test "an ordinary user builds the packages, and only build/ changes" {
    assert_equal "$(<"$HERE/status")" '!! build/'
    assert_equal "$(xargs <"$HERE/beside")" 'clone origin.git'
    dpkg-deb --contents "$HERE"/debs/swtrace_*.deb >contents
    assert_equal "$(awk '{ print $2 }' contents | sort -u)" root/root
}

@test "each package depends on what it links, and the markers on libc alone" {
    assert_matches "$(field libswtrace1 Depends)" '^libc6 \([^)]*\)$'
    assert_matches "$(field swtrace Depends)" 'libswtrace1 \(= .*libbpf1.*libdw1'
    assert_matches "$(field libperfutil-dev Depends)" 'libperfutil1 \(= .*libswtrace-dev \(= .*libbpf-dev'
    assert_contains "$(dpkg-deb --info "$HERE"/debs/libswtrace1_*.deb symbols)" ' TraceHook@SWTRACE_0.1 0.1'
    assert_equal "swtrace $(field swtrace Version)" "$(swtrace --version)"
}

@test "the packages are hardened, and the markers' fast path pays nothing for it" {
    dpkg-deb --extract "$HERE"/debs/swtrace_*.deb .
    dpkg-deb --extract "$HERE"/debs/libswtrace-dev_*.deb .
    run -0 readelf --wide --dynamic --dyn-syms usr/bin/swtrace
    assert_matches "$output" 'Flags: NOW PIE'
    assert_matches "$output" __stack_chk_fail
    assert_matches "$output" 'printf_chk'
    # The archive has the shared library's code, and the symbols that say where a function ends.
    objdump --disassemble --reloc usr/lib/*/libswtrace.a >code
    assert_contains "$(sed -n '/ <TraceHook>:$/,/^$/p' code)" __stack_chk_fail
    local name
    for name in swtrace_hook_short swtrace_span_begin swtrace_span_end __cyg_profile_func_enter; do
        run -0 sed -n "/ <$name>:\$/,/^\$/p" code
        assert_contains "$output" "<$name"
        refute_contains "$output" __stack_chk_fail
    done
}
