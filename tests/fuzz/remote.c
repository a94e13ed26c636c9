/*
 * Either end of `record --target` and `fetch`, with the input as all that the other end sends. The
 * first byte chooses the end and its job, and the second how much arrives with each read.
 *
 * An end keeps static state, catches signals and exits, so it runs in a child, which hands its
 * coverage back. No ssh is started, and every folder that the input names lies in the fuzzer's own.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/remote/record.h"
#include "nrm2/nrm2.h"
#include "remote/folder.h"
#include "remote/ssh.h"
#include "remote/wire.h"
#include "tests/fuzz/harness.h"

#define MOST_PIECES 48
#define PATIENCE_MS 10 /* with an end that waits for more than the input has */
#define ENDED_WELL 77  /* a sanitizer exits with 1 */
#define OUTPUT "out.nrm2"
#define EARLIER "an earlier file"

void __real___sanitizer_cov_8bit_counters_init(uint8_t *start, uint8_t *end);
void __sanitizer_set_report_fd(void *fd);
bool __real_folder_make(struct folder *folder, const char *parent);
bool __real_folder_open(struct folder *folder, const char *path);

static int to_end[2], from_end[2];
static uint8_t *counters, *shared_counters; /* libFuzzer's, and a copy that the child can write */
static size_t counter_count;

void __wrap___sanitizer_cov_8bit_counters_init(uint8_t *start, uint8_t *end)
{
    counters = start;
    counter_count = end - start;
    __real___sanitizer_cov_8bit_counters_init(start, end);
}

bool __wrap_ssh_start(struct ssh *ssh)
{
    *ssh = (struct ssh){.to = from_end[1], .from = to_end[0], .terminal = -1};
    return true;
}

int __wrap_ssh_end(void)
{
    return 0;
}

bool __wrap_folder_make(struct folder *folder, const char *parent)
{
    return __real_folder_make(folder, *parent ? "." : "missing");
}

bool __wrap_folder_open(struct folder *folder, const char *path)
{
    return __real_folder_open(folder, strcmp(basename(path), "..") ? basename(path) : ".");
}

static const char *unchanged(const char *path)
{
    return path;
}

/* Stands for the recorder: it saves a snapshot or not, echoes its input and leaves a trace. */
static _Noreturn void play_recorder(char **argv)
{
    signal(SIGUSR1, SIG_IGN);
    const char *output = strchr(argv[strncmp(argv[1], "--output=", 9) ? 2 : 1], '=') + 1;
    char snapshot[PATH_MAX + 16], text[256];
    if (strstr(output, FOLDER_TRACE)) {
        snprintf(snapshot, sizeof snapshot, "%.*s1.nrm2", (int)strlen(output) - 4, output);
        write_file(snapshot, "snapshot", 8);
        remote_snapshot_saved();
    }
    ssize_t size = read(STDIN_FILENO, text, sizeof text);
    if (size > 0 && write(STDOUT_FILENO, text, size) < 0)
        _exit(1);
    write_file(output, "trace", 5);
    _exit(0);
}

static void run_far_end(void *unused)
{
    (void)unused;
    int argc = 2;
    char **argv = (char *[]){"record", WIRE_SERVE, NULL};
    dup2(to_end[0], STDIN_FILENO);
    dup2(from_end[1], STDOUT_FILENO);
    close(from_end[1]);
    fputs("it ends by exit()\n", stderr);
    remote_serve(&argc, &argv);
    play_recorder(argv);
}

static void run_near_end(void *context)
{
    static struct remote_options remote = {.url = "ssh://target", .host = "target"};
    char *arguments[] = {"--", "command", NULL};
    const struct remote_job jobs[] = {
        {&remote, "stream", OUTPUT, NULL, arguments, .has_command = true},
        {&remote, "file", "-", NULL, arguments, .quiet = true},
        {&remote, "file", OUTPUT, NULL, arguments, .snapshots = true},
        {&remote, "fetch", OUTPUT, .part = "part"},
        {&remote, "fetch", OUTPUT, .part = NULL},
    };
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    /* What the command prints on the target is passed on to descriptor 2. */
    __sanitizer_set_report_fd((void *)(intptr_t)dup(STDERR_FILENO)); // NOLINT(*-no-int-to-ptr)
    dup2(nothing, STDERR_FILENO);
    struct remote_job job = jobs[*(uint8_t *)context / 2 % LENGTH_OF(jobs)];
    job.say = cli_say;
    remote_run(&job);
}

static pid_t start_end(uint8_t choice)
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(to_end[1]);
    close(from_end[0]);
    for (const int *caught = (const int[]){SIGINT, SIGTERM, SIGUSR1, 0}; *caught; caught++)
        signal(*caught, SIG_DFL);
    attempt(choice % 2 ? run_far_end : run_near_end, &choice);
    memcpy(shared_counters, counters, counter_count);
    _exit(ENDED_WELL);
}

static void send_pieces(const uint8_t *data, size_t size, size_t piece)
{
    for (size_t at = 0, count = 1; at < size; at += piece, count++) {
        if (!piece || count == MOST_PIECES || piece > size - at)
            piece = size - at;
        REQUIRE(send(to_end[1], data + at, piece, MSG_DONTWAIT) == (ssize_t)piece);
    }
}

/* An end sends whole frames and nothing else. */
static void receive_frames(void)
{
    static struct wire_reader reader;
    reader.start = reader.end = 0;
    for (bool open = true; open;) {
        int ready = poll(&(struct pollfd){from_end[0], POLLIN, 0}, 1, PATIENCE_MS);
        if (ready > 0)
            open = wire_read(&reader, from_end[0]);
        else if (!ready)
            shutdown(to_end[1], SHUT_WR);
        for (struct frame frame; wire_next(&reader, &frame);)
            REQUIRE(frame.type != WIRE_NOISE);
    }
    REQUIRE(reader.start == reader.end);
}

/* Only a complete trace takes the place of an earlier file. */
static void require_output_kept(void)
{
    char text[sizeof EARLIER] = "";
    int fd = open(OUTPUT, O_RDONLY | O_CLOEXEC);
    REQUIRE(fd >= 0 && read(fd, text, sizeof text - 1) > 0 && !close(fd));
    if (!strcmp(text, EARLIER))
        return;
    struct nrm2_trace *trace = nrm2_open(OUTPUT, 0, NULL);
    REQUIRE(trace && nrm2_get_info(trace)->complete);
    nrm2_close(trace);
}

static void lay_out_files(void)
{
    enter_empty_folder("remote");
    write_file(OUTPUT, EARLIER, strlen(EARLIER));
    write_file("part", "2MRN", 4);
    REQUIRE(!mkdir("swtrace-left", 0700) && !mkdir("other", 0700));
    write_file("swtrace-left/trace.1.nrm2", "snapshot", 8);
    write_file("swtrace-left/rest.4", "rest", 4);
    write_file("other/" FOLDER_TRACE, "trace", 5);
}

void fuzz(uint8_t *data, size_t size)
{
    if (size < 2)
        return;
    if (!shared_counters)
        shared_counters =
            mmap(NULL, counter_count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared_counters != MAP_FAILED);
    redirect_path = unchanged;
    lay_out_files();
    REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, to_end) && !pipe(from_end));
    send_pieces(data + 2, size - 2, data[1]);
    if (data[0] % 2 == 0)
        shutdown(to_end[1], SHUT_WR);
    pid_t child = start_end(data[0]);
    close(to_end[0]);
    close(from_end[1]);
    receive_frames();
    int status;
    while (waitpid(child, &status, 0) < 0)
        REQUIRE(errno == EINTR);
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == ENDED_WELL);
    memcpy(counters, shared_counters, counter_count);
    close(to_end[1]);
    close(from_end[0]);
    require_output_kept();
    REQUIRE(!access("other/" FOLDER_TRACE, F_OK)); /* a fetch takes only a recording's folder */
}
