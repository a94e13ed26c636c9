/*
 * The ledger: a shared file in which writers count their hooks, so that the count outlives a kill.
 * Each thread, and each level of its signal handlers, has an account. Its hooks are numbered hooks
 * with the account in place of the thread, and a seal over both in the minor code.
 */
#pragma once

#include <unistd.h>

#include "tests/programs/markers/numbered.h"

#define ACCOUNTS 16384
#define SEAL_MASK 0x7FFFFF00u

struct account {
    uint32_t tid, pid;
    volatile uint64_t steps; /* two for each hook: one before it and one after */
} __attribute__((aligned(64)));

struct ledger {
    uint32_t count;
    unsigned char pattern[PATTERN_SIZE];
    struct account accounts[ACCOUNTS];
};

/* The program defines it, also for its plug-ins. */
extern struct ledger *ledger;

static inline uint32_t seal_of(uint64_t account, uint64_t n)
{
    return ((account << 40 ^ n) + 1) * 0x9E3779B97F4A7C15ull >> 32 & SEAL_MASK;
}

static inline struct account *open_account(void)
{
    uint32_t index = __atomic_fetch_add(&ledger->count, 1, __ATOMIC_RELAXED);
    if (index >= ACCOUNTS)
        abort();
    struct account *account = &ledger->accounts[index];
    account->tid = gettid();
    account->pid = getpid();
    return account;
}

static inline void write_hooks(struct account *account, uint64_t count)
{
    uint64_t index = account - ledger->accounts;
    for (uint64_t n = account->steps / 2; count--; n++) {
        account->steps = 2 * n + 1;
        write_shape(shape_of(n), seal_of(index, n), index, n, ledger->pattern);
        account->steps = 2 * n + 2;
    }
}
