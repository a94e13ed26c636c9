/*
 * A recording without root, from its start to its complete file, while the input plays the programs
 * that have the shared file of bpf/shared.h mapped. Their messages name processes, so /proc is a
 * folder of the fuzzer's own, and no real process is looked at.
 */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loader/drain/drain.h"
#include "loader/facility/state.h"
#include "loader/lanes/ring.h"
#include "nrm2/nrm2.h"
#include "tests/fuzz/harness.h"

#define START_NS 10000000000ull
#define ROUND_NS 150000000 /* long enough for most of what the drain does only now and then */
#define MOST_ROUNDS 8
#define CPUS 2
#define FOLDER "rootless"

enum step_kind {
    STEP_POST,     /* a message: its IDs and hooks, into mailbox `which`, from CPU `at` */
    STEP_SCRIBBLE, /* anything, into the area `which` from its word `at` on */
    STEP_ROUND,    /* of the drain */
    STEP_KINDS,
};

/* An input is a series of these. */
struct step {
    uint8_t kind, which;
    uint16_t count;
    uint32_t at;
    uint64_t words[];
};

struct area {
    void *start;
    size_t size;
};

DIR *__real_opendir(const char *path);

static uint64_t now;

uint64_t __wrap_clock_now(void)
{
    return ++now;
}

int __wrap_usleep(useconds_t microseconds)
{
    now += 1000ull * microseconds;
    return 0;
}

uint64_t __wrap_clock_cycles_per_second(void)
{
    return 0;
}

enum power __wrap_machine_power(void)
{
    return POWER_NONE;
}

uint32_t __wrap_machine_cpus(void)
{
    return CPUS;
}

/* The drain only ever asks whether a process exists. */
int __wrap_kill(pid_t pid, int signal)
{
    REQUIRE(pid > 0 && !signal);
    errno = ESRCH;
    return pid % 2 ? -1 : 0;
}

static const char *into_mock_proc(const char *path)
{
    bool process = !strncmp(path, "/proc/", 6) && (isdigit(path[6]) || path[6] == '-');
    return process || !strcmp(path, "/proc") ? path + 1 : path;
}

DIR *__wrap_opendir(const char *path)
{
    return __real_opendir(into_mock_proc(path));
}

static void mock_file(int pid, const char *name, const char *text)
{
    char path[64];
    snprintf(path, sizeof path, "proc/%d/%s", pid, name);
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = 0;
        mkdir(path, 0755);
    }
    write_file(path, text, strlen(text));
}

/* Process 100 has two threads, and runs `spin`. Process 200 has nothing mapped. */
static void prepare(void)
{
    char text[2 * PATH_MAX];
    struct stat program = {0};
    redirect_path = into_mock_proc;
    enter_empty_folder(FOLDER);
    stat("../spin", &program);
    snprintf(text, sizeof text,
             "401000-402000 r-xp 00001000 00:01 %ju %s/spin\n7000-8000 r-xp 00000000 00:00 0\n",
             (uintmax_t)program.st_ino, work_folder);
    mock_file(100, "maps", text);
    mock_file(100, "status", "Name:\tspin\nNSpid:\t100\nVmLib:\t8 kB\n");
    mock_file(100, "task/100/comm", "spin\n");
    mock_file(100, "task/101/comm", "a worker thread\n");
    mock_file(200, "status", "Name:\tchild\nNSpid:\t200\t7\n");
    mock_file(200, "ns/pid", "");
    mock_file(200, "task/200/comm", "child\n");
    snprintf(text, sizeof text, "%s/" FOLDER "/run", work_folder);
    setenv("SWTRACE_DIR", text, true);
}

static void post(struct shared *shared, const struct step *step, size_t count)
{
    struct mailbox *mailbox = &shared->mailboxes[step->which % MAILBOXES];
    if (!count)
        return;
    mailbox->words[mailbox->head++ % MAILBOX_WORDS] = (uint64_t)step->at << 32 | (count - 1);
    for (size_t i = 0; i < count; i++)
        mailbox->words[mailbox->head++ % MAILBOX_WORDS] = step->words[i];
}

static void scribble(struct facility *facility, const struct step *step, size_t count)
{
    struct shared *shared = facility->shared;
    struct ring ring = ring_of(facility, LANE_DIRECT, 0);
    size_t stride = lane_stride(ring.section_size);
    const struct area areas[] = {
        {shared, 512},
        {&shared->registry, 256},
        {shared->mailboxes, sizeof(struct mailbox)},
        {facility->direct, sizeof(struct direct)},
        {ring.lane, CPUS * sizeof(struct lane)},
        {ring.slots, stride},
        {ring.slots + stride, stride},
    };
    const struct area *area = &areas[step->which % LENGTH_OF(areas)];
    for (size_t i = 0; i < count; i++)
        ((uint64_t *)area->start)[(step->at + i) % (area->size / 8)] = step->words[i];
}

static void play(struct facility *facility, struct drain *drain, const uint8_t *data, size_t size)
{
    int rounds = 0;
    for (size_t left = size / 8; left--;) {
        const struct step *step = (const struct step *)data;
        size_t count = step->count < left ? step->count : left;
        if (step->kind % STEP_KINDS == STEP_POST) {
            post(facility->shared, step, count);
        } else if (step->kind % STEP_KINDS == STEP_SCRIBBLE) {
            scribble(facility, step, count);
        } else if (rounds++ < MOST_ROUNDS) {
            now += ROUND_NS;
            REQUIRE(!drain_round(drain));
        }
        left -= count;
        data += sizeof *step + 8 * count;
    }
    now += ROUND_NS;
    REQUIRE(!drain_round(drain));
}

/* Whatever the programs wrote, the file is whole, and has no hook that only the kernel can write.
 */
static void require_sound_trace(const char *path)
{
    struct nrm2_trace *trace = nrm2_open(path, 0, NULL);
    REQUIRE(trace && nrm2_get_info(trace)->complete);
    for (const struct nrm2_hook *hook; (hook = nrm2_next(trace));)
        REQUIRE(is_marker_major(hook->major) || hook->major == NRM2_MAJOR_MTE ||
                hook->major == NRM2_MAJOR_FACT || hook->major == NRM2_MAJOR_BOOK);
    REQUIRE(!nrm2_get_damage(trace, 0));
    nrm2_close(trace);
}

void fuzz(uint8_t *data, size_t size)
{
    static struct facility_settings settings;
    static struct facility_status status;
    if (!redirect_path)
        prepare();
    REQUIRE(!chdir(work_folder) && !chdir(FOLDER));
    now = START_NS;
    facility_defaults(&settings);
    settings.mode = size % 8 == 1 ? NRM2_MODE_WRAP : NRM2_MODE_CONT;
    settings.private = true;
    settings.whole_machine = false;
    settings.lane_size = 2 * settings.section_size;
    for (unsigned major = 1; major < NRM2_MAJORS; major++)
        settings.majors.has[major] = is_marker_major(major);
    if (size % 8 == 2)
        snprintf(settings.no_functions, sizeof settings.no_functions, "main\n");

    struct facility *facility;
    struct drain *drain;
    REQUIRE(!facility_create("fuzz", &settings, &facility));
    REQUIRE(!drain_open(facility, NULL, &drain) && !facility_on_with(facility, drain));
    play(facility, drain, data, size);
    REQUIRE(!facility_off_with(facility, drain) && !facility_status(facility, &status));
    drain_close(drain);
    facility_close(facility);
    REQUIRE(!facility_free("fuzz"));
    require_sound_trace(settings.output);
    unlink(settings.output);
}
