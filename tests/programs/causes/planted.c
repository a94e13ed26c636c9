/*
 * planted KIND SEED: serves a thousand requests. The seed chooses one that is slow, and by how
 * much. Prints, as JSON, what a right explanation of it says. planted list:      prints the kinds.
 * planted load:      keeps the CPUs, the scheduler and the disk busy until it is killed.
 */
#include <glob.h>

#include "handoffs.h"
#include "locks.h"
#include "machine.h"

static const struct kind {
    const char *name;
    void (*open)(void);                         /* before all requests */
    void (*before)(void);                       /* just before the slow one */
    void (*step)(bool is_slow);                 /* within the span of each request */
    void (*request)(int id, const char *label); /* or else all of the request */
} kinds[] = {
    {"function", .step = validate_utf8},
    {"page-faults", .step = grow_cache},
    {"competitor", .before = before_competitor, share_cpu},
    {"cpu-quota", enter_group, before_quota, .step = exceed_quota},
    {"memory-limit", enter_group, before_memory_limit, .step = spill},
    {"sleep", .step = retry_later},
    {"moved-sleep", .before = before_moved_sleep, sleep_and_be_moved},
    {"timerfd", .step = await_timer},
    {"timeout", .step = time_out},
    {"fdatasync", .before = before_sync, commit},
    {"cold-read", open_cold_file, before_cold_reads, .step = read_rows},
    {"cold-mapping", map_cold_file, before_cold_reads, .step = touch_rows},
    {"cold-buffer", map_cold_file, before_cold_reads, .step = copy_rows},
    {"mutex", .before = before_mutex, look_up},
    {"heap-mutex", .before = before_heap_mutex, look_up},
    {"convoy", .before = before_convoy, look_up},
    {"lock-chain", .before = before_lock_chain, look_up},
    {"sleeping-holder", .before = before_sleeping_holder, look_up},
    {"rwlock", .before = before_rwlock, read_schema},
    {"condition", .before = before_condition, await_index},
    {"semaphore", .before = before_semaphore, take_slot},
    {"barrier", .before = before_barrier, end_phase},
    {"flock", open_locked_file, before_flock, .step = use_flock},
    {"record-lock", open_locked_file, before_record_lock, .step = use_record_lock},
    {"thread", .step = join_thread},
    {"child", .step = run_child},
    {"tcp", open_tcp, .step = query},
    {"tcp6", open_tcp6, .step = query},
    {"udp", open_udp, .step = query},
    {"unix", open_unix, .step = query},
    {"pipe", open_pipes, .step = query},
    {"fifo", open_fifo, .step = query},
    {"full-pipe", .before = before_full_pipe, write_log},
    {"eventfd", open_eventfds, .step = query},
    {"epoll", open_polled_tcp, .step = query_by_epoll},
    {"poll", open_polled_pipes, .step = query_by_poll},
    {"select", open_polled_unix, .step = query_by_select},
    {"queue", open_queue, before_queue, .request = request_on_pool},
    {"pool", open_pool, .request = request_on_pool},
    {"awaiting-task", open_polled_tcp, .request = request_awaiting},
    {"starved-task", open_starved, .request = request_starved},
    {0},
};

static void spin(void)
{
    for (;;)
        burn(1000000);
}

static void flicker(void)
{
    for (;; usleep(300))
        burn(100);
}

static void load_machine(void)
{
    start_process("load-cpu", spin);
    start_process("load-wakeups", flicker);
    prctl(PR_SET_NAME, "load-disk");
    data_file = create_file("load.dat", 0);
    for (;; usleep(2000)) {
        MUST(pwrite(data_file, block, sizeof block / 8, 0));
        MUST(fdatasync(data_file));
    }
}

static void request_in_span(const struct kind *kind, int id, const char *label)
{
    SWTRACE_SPAN("request");
    SWTRACE_LABEL(label);
    burn(20);
    kind->step(id == slow_request);
}

/* The time for which this process's threads have waited for CPUs, by the kernel's own count. */
static long long run_delay(void)
{
    long long sum = 0;
    glob_t found;
    glob("/proc/self/task/*/schedstat", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char line[128] = "";
        int file = open(found.gl_pathv[i], O_RDONLY);
        if (read(file, line, sizeof line - 1) > 0)
            sum += strtoll(strchr(line, ' '), NULL, 10);
        close(file);
    }
    globfree(&found);
    return sum;
}

static void print_truth(long long delayed)
{
    printf("{\"label\": \"GET /%d\", \"cause\": \"%s\", \"waited_for\": \"%s\", \"root_tid\": %d, "
           "\"run_delay_ns\": %lld, \"words\": \"",
           slow_request, truth.cause, truth.waited_for, truth.root_tid, delayed);
    for (const char *at = truth.words; *at; at++)
        printf(*at == '\\' ? "\\%c" : "%c", *at);
    printf("\"}\n");
}

int main(int argc, char **argv)
{
    const struct kind *kind = kinds;
    if (argc == 2 && !strcmp(argv[1], "load"))
        load_machine();
    for (; kind->name && (argc != 3 || strcmp(kind->name, argv[1]) != 0); kind++) {
        if (argc == 2)
            puts(kind->name);
    }
    if (!kind->name)
        return argc == 2 ? 0 : 2;

    srandom(strtol(argv[2], NULL, 10) * 1000 + (kind - kinds));
    slow_request = 1 + (int)(random() % REQUESTS);
    delay_us = (30 + random() % 50) * 1000;
    long long delayed = 0;
    if (kind->open)
        kind->open();
    for (int id = 1; id <= REQUESTS; id++) {
        char label[32];
        SET(label, "GET /%d", id);
        delayed -= id == slow_request ? run_delay() : 0;
        if (id == slow_request && kind->before)
            kind->before();
        if (kind->request)
            kind->request(id, label);
        else
            request_in_span(kind, id, label);
        delayed += id == slow_request ? run_delay() : 0;
    }
    print_truth(delayed);
    return 0;
}
