#!/usr/bin/env bats
# `explain` on a real server: Debian's PostgreSQL under pgbench, through its own USDT probes.

load ../common
load ../recording

setup() {
    common_setup
    local server=${ORIGINAL_BUILD:-$BUILD}/unpacked/postgresql
    [[ -d $server ]] || fail "PostgreSQL is missing; run scripts/packages test"
    if ! in_guest; then
        # The server runs as nobody, who may not reach the checkout.
        cp -a "$server" postgresql
        server=$WORK/postgresql
    fi
    PATH=$server/usr/lib/postgresql/15/bin:$PATH
    export PGHOST=$WORK/data PGUSER=test PGDATABASE=postgres
    install -d -o 65534 -g 65534 -m 700 data
    as_nobody initdb --no-sync --auth trust --no-locale --username test data >/dev/null
    "${AS_NOBODY[@]}" postgres -D data -c listen_addresses= -c unix_socket_directories="$PGHOST" \
        -c deadlock_timeout=1min -c wal_buffers=64MB -c wal_writer_delay=10s -c wal_writer_flush_after=1GB \
        -c log_min_duration_statement=1 2>server.log 3>&- &
    SERVER=$!
    wait_until pg_isready --quiet
    # The program, its modules and its data are all the unpacked ones, whatever is installed.
    assert_equal "$(sql "SELECT count(*) FROM pg_config WHERE name IN ('BINDIR', 'PKGLIBDIR', 'SHAREDIR')
        AND starts_with(setting, '$(realpath "$server")/')")" 3
}

teardown() {
    if [[ ${SERVER-} ]]; then
        kill -QUIT "$SERVER"
        wait "$SERVER" || true
    fi
    common_teardown
}

sql() {
    psql --no-psqlrc --quiet --tuples-only --no-align "${@/#/--command=}"
}

holder_sleeps() {
    HOLDER=$(sql "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
    [[ $HOLDER ]]
}

@test "a query that waits for a row lock names the backend that held it, and its query" {
    # An emulated client takes seconds to connect, and the holder must still be asleep then.
    local rate=500 seconds=2
    ! in_guest || rate=20 seconds=12
    pgbench --initialize --quiet 2>/dev/null
    start_recorder -p "$SERVER" --usdt postgresql:query__start/s \
        --usdt postgresql:query__done --usdt 'postgresql:lock__wait__*'
    background pgbench --no-vacuum --select-only --client 2 --rate $rate --time 200 >/dev/null 2>&1
    local load=$!
    background sql BEGIN 'UPDATE pgbench_branches SET bbalance = 1' "SELECT pg_sleep($seconds)" COMMIT
    wait_until holder_sleeps
    sql 'UPDATE pgbench_branches SET bbalance = 2'
    kill "$load"
    stop_recorder

    swtrace explain --slowest 20 --format jsonl | jq -c 'select(.sentence | contains("= 2\" took"))' >row
    assert_equal "$(jq -r '"\(.cause) \(.waker_tid)"' row)" "lock $HOLDER"
    assert_matches "$(jq -r .sentence row)" \
        "it waited .* within postgresql:lock__wait for a signal, sent by process postgres \[$HOLDER\], which .* within postgresql:query \"SELECT pg_sleep\($seconds\)\""
    assert_between "$(swtrace stats --format jsonl --name '*query' | jq .count)" 50 100000
}

# bats test_tags=host
@test "a slow commit names the WAL file, and takes as long as the server's log says" {
    sql 'CREATE TABLE orders (note text)' 'SELECT pg_switch_wal()' 'INSERT INTO orders VALUES (1)' CHECKPOINT
    start_recorder -p "$SERVER" --usdt postgresql:query__start/s --usdt postgresql:query__done
    local wal logged
    wal=$(sql 'SELECT 1' 'SELECT 2' 'SELECT 3' BEGIN \
        "INSERT INTO orders SELECT repeat('x', 1000) FROM generate_series(1, 12000)" COMMIT \
        'SELECT pg_walfile_name(pg_current_wal_flush_lsn())' | tail -n 1)
    stop_recorder

    swtrace explain --label COMMIT --format jsonl | tee row
    assert_contains "$(jq -r .sentence row)" "in fdatasync() from XLogFlush() for file $WORK/data/pg_wal/$wal"
    assert_equal "$(swtrace stats --by label --label 'SELECT ?' --format jsonl | jq -r .label | sort | xargs)" \
        "SELECT 1 SELECT 2 SELECT 3"
    assert_contains "$(swtrace export --format chrome)" '"label":"COMMIT"'
    logged=$(sed -En 's/.*duration: ([0-9]+).*statement: COMMIT$/\1/p' server.log)
    assert_between "$(jq '.duration_ns / 1e6 | floor' row)" $((logged - 1)) $((2 * logged + 20))
}
