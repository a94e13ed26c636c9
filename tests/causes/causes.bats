#!/usr/bin/env bats
# `explain` names a cause that is planted in one request among a thousand. scripts/causes runs the
# same trials with more seeds, and also beside load.

load ../common
load trial

# assert_named KIND...: on a busy machine a true sentence may leave something out, so each kind has
# three tries. None of them may be wrong.
assert_named() {
    local kind seed verdict
    for kind; do
        for seed in 1 2 3; do
            verdict=$(trial "$kind" $seed)
            echo "$kind: $verdict"
            [[ $verdict == unsure* ]] || break
        done
        [[ $verdict == named* ]] || return
    done
}

# bats test_tags=host
@test "a function, page faults and a competitor for the CPU are named" {
    assert_named function page-faults competitor
}

@test "a cgroup's CPU quota is named" {
    assert_named cpu-quota
}

# bats test_tags=host
@test "a cgroup's memory limit is named" {
    assert_named memory-limit
}

# bats test_tags=host
@test "a sleep, a timer and a timeout are named" {
    assert_named sleep moved-sleep timerfd timeout
}

# bats test_tags=host
@test "a file is named by its path, also behind a fault on a mapping" {
    assert_named fdatasync cold-read cold-mapping cold-buffer
}

@test "a mutex is named, with the caller, the holder and what that did" {
    assert_named mutex
}

# bats test_tags=host
@test "the root is named behind a convoy and behind a chain of locks" {
    assert_named heap-mutex convoy lock-chain sleeping-holder
}

# bats test_tags=host
@test "other locks are named, with the thread or process that let go" {
    assert_named rwlock condition semaphore barrier flock record-lock
}

# bats test_tags=host
@test "a thread or a child that is waited for is named" {
    assert_named thread child
}

# bats test_tags=host
@test "a socket's peer is named, with what the server did" {
    assert_named tcp tcp6 udp unix
}

# bats test_tags=host
@test "a pipe is named, with the process at its other end" {
    assert_named pipe fifo full-pipe eventfd
}

# bats test_tags=host
@test "of several descriptors that are polled, the one that became ready is named" {
    assert_named epoll poll select
}

# bats test_tags=host
@test "a request is followed to its worker, and through the queue before that" {
    assert_named pool queue
}

# bats test_tags=host
@test "a task that awaits a peer is told from one that is ready but not run" {
    assert_named awaiting-task starved-task
}
