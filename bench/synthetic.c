/*
 * synthetic hooks|work CPUS COUNT: writes a trace of COUNT hooks to standard output, for a machine
 * and a length that cannot be recorded here. Each hook goes to a CPU chosen at random.
 *
 *   hooks  those of bench/marker.c, from one thread on each CPU
 *   work   nested functions with system calls, ticks, wake-ups and switches between threads
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nrm2/writer.h"

#define SECTION_SIZE (64u << 10)
#define ROOM 256 /* for a hook and the thread hook before it */
#define PID 1000
#define THREADS 4 /* on each CPU */
#define DEEPEST 6
#define FUNCTIONS 4
#define SLEEP_CALL 35
#define START 1000000000

struct cpu {
    struct nrm2_section section;
    uint32_t turn, written_tid;
    struct thread {
        unsigned depth;
        uint64_t stack[DEEPEST];
        bool sleeps;
    } threads[THREADS];
    uint64_t words[SECTION_SIZE / 8];
};

static struct nrm2_writer writer = {.start_time = START};
static uint64_t now = START, written;

static unsigned pick(unsigned count)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 32) * count >> 32;
}

static uint32_t tid_of(const struct cpu *cpu, uint32_t turn)
{
    return PID + cpu->section.cpu * THREADS + turn % THREADS;
}

static void flush(struct cpu *cpu)
{
    cpu->section.data = cpu->words;
    int status = nrm2_write_section(&writer, STDOUT_FILENO, &cpu->section);
    if (status)
        errx(1, "cannot write the trace: %s", strerror(-status));
    cpu->section.size = cpu->section.hooks = cpu->written_tid = 0;
}

static void put(struct cpu *cpu, struct nrm2_new_hook hook)
{
    struct nrm2_section *section = &cpu->section;
    uint32_t tid = tid_of(cpu, cpu->turn);
    if (section->size + ROOM > SECTION_SIZE)
        flush(cpu);
    section->newest_time = hook.time = now += 1 + pick(50);
    if (tid != cpu->written_tid) {
        section->size +=
            nrm2_encode_thread(cpu->words + section->size / 8, now, nrm2_ids(PID, tid));
        section->hooks++;
    }
    cpu->written_tid = tid;
    section->size += nrm2_encode(cpu->words + section->size / 8, &hook);
    section->hooks++;
    written++;
}

#define PUT(code, subcode, ...) \
    put(cpu, (struct nrm2_new_hook){.major = (code), .minor = (subcode), __VA_ARGS__})

static void work(struct cpu *cpu)
{
    struct thread *thread = &cpu->threads[cpu->turn % THREADS];
    uint32_t next = tid_of(cpu, cpu->turn + 1);
    unsigned choice = pick(100);
    if (thread->sleeps) {
        PUT(NRM2_MAJOR_SYSCALL, SLEEP_CALL | NRM2_MINOR_EXIT, NRM2_VALUES(0));
        thread->sleeps = false;
    } else if (choice == 0) {
        PUT(NRM2_MAJOR_SCHED, NRM2_SCHED_WAKEUP, NRM2_VALUES(PID, next, 0));
        PUT(NRM2_MAJOR_SYSCALL, SLEEP_CALL, .value_count = 0);
        PUT(NRM2_MAJOR_SCHED, NRM2_SCHED_DISPATCH,
            NRM2_VALUES(PID, next, NRM2_TASK_SLEEPING, SLEEP_CALL));
        thread->sleeps = true;
        cpu->turn++;
    } else if (choice < 3) {
        PUT(NRM2_MAJOR_TPROF, NRM2_TPROF_USER,
            NRM2_VALUES(PID, tid_of(cpu, cpu->turn), 0x400000 + pick(64)));
    } else if (choice < 6) {
        PUT(NRM2_MAJOR_SYSCALL, choice, .value_count = 0);
        PUT(NRM2_MAJOR_SYSCALL, choice | NRM2_MINOR_EXIT, NRM2_VALUES(0));
    } else if (!thread->depth || (thread->depth < DEEPEST && choice % 2)) {
        uint64_t function = thread->stack[thread->depth++] = 0x400000 + 256 * pick(FUNCTIONS);
        PUT(NRM2_MAJOR_FUNCTION, NRM2_FUNCTION_ENTRY, NRM2_VALUES(function));
    } else {
        uint64_t function = thread->stack[--thread->depth];
        PUT(NRM2_MAJOR_FUNCTION, NRM2_FUNCTION_EXIT, NRM2_VALUES(function));
    }
}

int main(int argc, char **argv)
{
    writer.cpus = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
    struct cpu *cpus = writer.cpus ? calloc(writer.cpus + 1, sizeof *cpus) : NULL;
    if (!cpus)
        errx(2, "arguments: hooks|work CPUS COUNT");
    bool works = !strcmp(argv[1], "work");
    uint64_t count = strtoull(argv[3], NULL, 10);

    struct cpu *cpu = &cpus[writer.cpus];
    cpu->section.type = NRM2_SECTION_MTE;
    PUT(NRM2_MAJOR_FACT, NRM2_FACT_ORIGIN, NRM2_VALUES(NRM2_MODE_CONT, PID),
        NRM2_BUFFERS({"host", 4}, {"6.1", 3}, {"x86_64", 6}, {"synthetic", 9}));
    PUT(NRM2_MAJOR_FACT, NRM2_FACT_TPROF, NRM2_VALUES(0, 997, 0));
    PUT(NRM2_MAJOR_FACT, NRM2_FACT_OPENED, NRM2_VALUES(0));
    flush(cpu);

    for (uint32_t i = 0; i < writer.cpus; i++)
        cpus[i].section = (struct nrm2_section){.type = NRM2_SECTION_TRACE, .cpu = i};
    for (written = 0; written < count;) {
        cpu = &cpus[pick(writer.cpus)];
        if (works)
            work(cpu);
        else
            PUT(0x77, 1, NRM2_VALUES(written, count));
    }
    for (cpu = cpus; cpu < cpus + writer.cpus; cpu++)
        flush(cpu);

    cpu->section.type = NRM2_SECTION_FINAL_MTE;
    PUT(NRM2_MAJOR_BOOK, NRM2_BOOK_END, .value_count = 0);
    flush(cpu);
    free(cpus);
    return 0;
}
