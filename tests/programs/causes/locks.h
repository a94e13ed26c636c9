/* Waits for another thread or process, through a lock or the like. */
#pragma once

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "planted.h"

#define VICTIMS 3

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t schema_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t index_ready = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t phase_end;
static pthread_mutex_t *mutex = &table_lock;
static sem_t free_slots, *has_lock;
static bool is_ready;
static int locked_file;

/* Returns when the holder has its lock. */
static pid_t start_holder(const char *name, void (*work)(void), bool is_process)
{
    has_lock =
        mmap(NULL, sizeof *has_lock, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(has_lock, true, 0);
    pid_t tid = is_process ? start_process(name, work) : start_thread(name, work)->tid;
    sem_wait(has_lock);
    return tid;
}

static NAMED void look_up(bool is_slow)
{
    (void)is_slow;
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    __asm__ volatile(""); /* or the call above would be a jump */
}

static void hold_mutex(void)
{
    pthread_mutex_lock(mutex);
    sem_post(has_lock);
    rebuild_index();
    pthread_mutex_unlock(mutex);
}

static void before_mutex(void)
{
    SET(truth.waited_for, "table_lock");
    expect_root("lock", "in look_up\\(\\) for mutex .*, held by", "indexer",
                start_holder("indexer", hold_mutex, false));
}

static void before_heap_mutex(void)
{
    mutex = calloc(1, sizeof(pthread_mutex_t));
    before_mutex();
    SET(truth.waited_for, "%p", (void *)mutex);
}

static void be_victim(void)
{
    pthread_mutex_lock(mutex);
    burn(200);
    pthread_mutex_unlock(mutex);
}

static void before_convoy(void)
{
    before_mutex();
    for (int i = 0; i < VICTIMS; i++)
        start_thread("victim", be_victim);
}

static void hold_log_lock(void)
{
    pthread_mutex_lock(&log_lock);
    sem_post(has_lock);
    rebuild_index();
    pthread_mutex_unlock(&log_lock);
}

static void hold_both_locks(void)
{
    pthread_mutex_lock(mutex);
    sem_post(has_lock);
    pthread_mutex_lock(&log_lock);
    pthread_mutex_unlock(&log_lock);
    pthread_mutex_unlock(mutex);
}

static void before_lock_chain(void)
{
    SET(truth.waited_for, "table_lock");
    expect_root("lock", "held by middle .*mutex log_lock, held by", "indexer",
                start_holder("indexer", hold_log_lock, false));
    start_holder("middle", hold_both_locks, false);
}

static NAMED void back_off(void)
{
    pthread_mutex_lock(mutex);
    sem_post(has_lock);
    usleep(delay_us);
    pthread_mutex_unlock(mutex);
    __asm__ volatile("");
}

static void before_sleeping_holder(void)
{
    SET(truth.waited_for, "table_lock");
    truth.cause = "lock";
    truth.root_tid = start_holder("retrier", back_off, false);
    SET(truth.words, "held by retrier \\[%d\\], which slept in .*back_off\\(\\)", truth.root_tid);
}

static void read_schema(bool is_slow)
{
    (void)is_slow;
    pthread_rwlock_rdlock(&schema_lock);
    pthread_rwlock_unlock(&schema_lock);
}

static void write_schema(void)
{
    pthread_rwlock_wrlock(&schema_lock);
    sem_post(has_lock);
    rebuild_index();
    pthread_rwlock_unlock(&schema_lock);
}

static void before_rwlock(void)
{
    SET(truth.waited_for, "schema_lock");
    expect_root("lock", "for read-write lock", "indexer",
                start_holder("indexer", write_schema, false));
}

static void await_index(bool is_slow)
{
    pthread_mutex_lock(mutex);
    while (is_slow && !is_ready)
        pthread_cond_wait(&index_ready, mutex);
    pthread_mutex_unlock(mutex);
}

static void signal_index(void)
{
    rebuild_index();
    pthread_mutex_lock(mutex);
    is_ready = true;
    pthread_mutex_unlock(mutex);
    pthread_cond_signal(&index_ready);
}

static void before_condition(void)
{
    SET(truth.waited_for, "index_ready");
    expect_root("lock", "for condition", "indexer", start_thread("indexer", signal_index)->tid);
}

static void take_slot(bool is_slow)
{
    if (!is_slow)
        sem_post(&free_slots);
    sem_wait(&free_slots);
}

static void free_slot(void)
{
    rebuild_index();
    sem_post(&free_slots);
}

static void before_semaphore(void)
{
    SET(truth.waited_for, "free_slots");
    expect_root("lock", "for semaphore", "indexer", start_thread("indexer", free_slot)->tid);
}

static void end_phase(bool is_slow)
{
    if (is_slow)
        pthread_barrier_wait(&phase_end);
}

static void end_phase_late(void)
{
    rebuild_index();
    end_phase(true);
}

static void before_barrier(void)
{
    pthread_barrier_init(&phase_end, NULL, 2);
    SET(truth.waited_for, "phase_end");
    expect_root("lock", "for barrier", "indexer", start_thread("indexer", end_phase_late)->tid);
}

static void open_locked_file(void)
{
    locked_file = create_file("table.lock", 0);
}

static void use_flock(bool is_slow)
{
    (void)is_slow;
    MUST(flock(locked_file, LOCK_EX));
    MUST(flock(locked_file, LOCK_UN));
}

static void hold_flock(void)
{
    open_locked_file();
    MUST(flock(locked_file, LOCK_EX));
    sem_post(has_lock);
    rebuild_index();
    MUST(flock(locked_file, LOCK_UN));
    pause();
}

static void before_flock(void)
{
    expect_root("lock", "for a lock on", "indexer", start_holder("indexer", hold_flock, true));
}

static void set_record_lock(short type)
{
    MUST(fcntl(locked_file, F_SETLKW, &(struct flock){.l_type = type}));
}

static void use_record_lock(bool is_slow)
{
    (void)is_slow;
    set_record_lock(F_WRLCK);
    set_record_lock(F_UNLCK);
}

static void hold_record_lock(void)
{
    set_record_lock(F_WRLCK);
    sem_post(has_lock);
    rebuild_index();
    set_record_lock(F_UNLCK);
    pause();
}

static void before_record_lock(void)
{
    expect_root("lock", "for a lock on", "indexer",
                start_holder("indexer", hold_record_lock, true));
}

static void join_thread(bool is_slow)
{
    if (!is_slow)
        return;
    struct helper *helper = start_thread("indexer", rebuild_index);
    pthread_join(helper->thread, NULL);
    expect_root("child", "for a thread to end", "indexer", helper->tid);
}

static void become_sleep(void)
{
    char seconds[32];
    SET(seconds, "0.%06ld", delay_us);
    execlp("sleep", "sleep", seconds, NULL);
}

static void run_child(bool is_slow)
{
    if (!is_slow)
        return;
    truth.cause = "child";
    truth.root_tid = start_process("child", become_sleep);
    waitpid(truth.root_tid, NULL, 0);
    SET(truth.waited_for, "sleep 0.%06ld", delay_us);
    SET(truth.words, "for `%s` \\[%d\\]", truth.waited_for, truth.root_tid);
}
