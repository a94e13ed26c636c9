#!/usr/bin/env bats
# `explain` on programs without markers, in default recordings, against what they say themselves.
# bats file_tags=host
# shellcheck disable=SC2016 # make has the variables, and explain the backquotes

load ../common
load ../recording

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

@test "a slow client of Redis names the server's address, and the command that kept it busy" {
    local port server slow
    port=$(free_port)
    # Debian's redis-tools has the server's binary, which acts by the name that it is run under.
    ln -s "$(command -v redis-check-rdb)" redis-server
    background ./redis-server --bind 127.0.0.1 --port "$port" --save '' --enable-debug-command yes >log
    server=$!
    wait_until redis-cli -p "$port" ping
    redis-cli -p "$port" debug populate 1000000
    redis-cli -p "$port" slowlog reset
    mkfifo go
    background sh -c "read -r _ <go; redis-cli -p $port keys '*none*' & sleep 0.05; redis-cli -p $port get key:1; wait"
    local clients=$!
    start_recorder -p "$server,$clients"
    redis-cli -p "$port" -r 5 -i 0.01 ping
    echo >go
    wait "$clients"
    stop_recorder

    swtrace explain --label '*get key:1' --format jsonl | tee row
    assert_equal "$(jq -r '"\(.cause) \(.waited_for) \(.root_tid)"' row)" "socket 127.0.0.1:$port $server"
    assert_matches "$(jq -r .sentence row)" "served by process redis-server \[$server\], which was running in .*keysCommand\(\)"
    # The server's own slow log has the microseconds in its third line.
    slow=$(redis-cli -p "$port" slowlog get 1 | sed -n 3p)
    swtrace explain --loop --slowest 1 --format jsonl | tee row
    assert_between "$(jq '.duration_ns / 1000 | floor' row)" "$slow" $((slow + 100000))
    assert_contains "$(jq -r .sentence row)" "keysCommand()"
}

@test "a parallel build names its one slow file" {
    local name
    for name in a b c d e f; do
        echo "int $name(void) { return 1; }" >$name.c
    done
    for name in {1..400}; do
        echo "int sum$name(int *p, int n) { int s = 0; while (n--) s += p[n] * $name ^ s >> 3; return s; }"
    done >tables.c
    printf '%s\n' 'CFLAGS = -O2 -fPIC' 'app.so: a.o b.o c.o tables.o d.o e.o f.o' $'\t$(CC) -shared -o $@ $^' >Makefile
    MAKEFLAGS='' swtrace record --quiet -- make -j2 >log

    swtrace explain --format jsonl | tee row
    assert_equal "$(jq -r '"\(.label) \(.cause)"' row)" "make -j2 child"
    assert_matches "$(jq -r .sentence row)" '^`make -j2` took .* for `cc1 \.\.\. tables\.c \.\.\.`'
    assert_equal "$(swtrace calls --format jsonl --name cc1 | jq -r .label | grep -o ' [a-z][a-z]*\.c ' | sort -u | wc -l)" 7
}

@test "a blocked Node.js loop is found by --loop, and the hint names its function" {
    cat >server.js <<'END'
function hashPasswords() {
    let sum = 0;
    for (const end = Date.now() + 300; Date.now() < end;) for (let i = 0; i < 1e5; i++) sum += i;
    return sum;
}
let turns = 0;
setInterval(() => {
    const start = process.hrtime.bigint();
    if (++turns === 100) console.log(process.pid, String((hashPasswords(), process.hrtime.bigint() - start)));
    if (turns === 200) process.exit();
}, 2);
END
    local pid blocked
    swtrace record --quiet -- node server.js >log
    read -r pid blocked <log
    swtrace explain --loop --slowest 1 --format jsonl | tee row
    assert_equal "$(jq .tid row)" "$pid"
    assert_between "$(jq .duration_ns row)" "$blocked" $((blocked + 100000000))
    run -0 swtrace explain --loop
    assert_contains "$output" "mostly in unnamed JIT code"
    assert_contains "$output" "run node with --perf-basic-prof"

    swtrace record --quiet -- node --perf-basic-prof server.js >log
    read -r pid blocked <log
    run -0 swtrace explain --loop --slowest 1
    rm "/tmp/perf-$pid.map"
    assert_matches "${output%%$'\n\n'*}" 'a turn of node .* mostly in JS:.?hashPasswords '
}

@test "--loop says so if no thread has a loop" {
    swtrace record --quiet -- sleep 0.01
    run -0 swtrace explain --loop
    assert_contains "$output" "waits again and again in poll, select or epoll_wait"
    refute_contains "$output" took
}
