/*
 * crowd: a server that does what the lines on its standard input say, and answers each:
 *
 *   mappings N   maps its own file as code, N more times
 *   workers N    forks N children that sleep until it ends
 *   short N      runs /bin/true N times
 *   busy N       forks N children, one after the other, that each compute for a moment
 *   names N      writes N spans, each with a name of its own
 *   renames N    gives its thread N new names
 *   slow MS      writes the span "request", which takes that long
 *   run COMMAND  runs it in a shell
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <swtrace.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void map_code(void)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
        err(1, "mmap");
    close(fd);
}

static void sleep_for_ever(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        pause();
}

static void run_true(void)
{
    execl("/bin/true", "true", (char *)NULL);
}

static __attribute__((noinline)) void compute(void)
{
    while (clock() < CLOCKS_PER_SEC / 100) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

static __attribute__((noinline)) pid_t start(void (*job)(void))
{
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (!child) {
        job();
        _exit(0);
    }
    return child;
}

static void write_name(long number)
{
    static struct swtrace_site *site;
    site = calloc(1, sizeof *site);
    char *name;
    if (!site || asprintf(&name, "a_rather_long_name_of_component_%ld", number) < 0)
        err(1, "no memory");
    *site = (struct swtrace_site){.name = name, .file = __FILE__, .line = number};
    swtrace_begin_(site);
    swtrace_end_();
}

static void take_step(const char *word, long number)
{
    if (!strcmp(word, "mappings"))
        map_code();
    else if (!strcmp(word, "workers"))
        start(sleep_for_ever);
    else if (!strcmp(word, "names"))
        write_name(number);
    else if (!strcmp(word, "renames"))
        prctl(PR_SET_NAME, number % 2 ? "crowd" : "renamed");
    else
        waitpid(start(strcmp(word, "short") ? compute : run_true), NULL, 0);
}

int main(void)
{
    for (char line[4096];
         puts("done") >= 0 && !fflush(stdout) && fgets(line, sizeof line, stdin);) {
        char *rest = line;
        const char *word = strsep(&rest, " \n");
        long count = rest ? strtol(rest, NULL, 10) : 0;
        if (!strcmp(word, "quit"))
            break;
        if (!strcmp(word, "run") && system(rest)) // NOLINT(cert-env33-c): that is the step
            errx(1, "the command has failed");
        if (!strcmp(word, "slow")) {
            SWTRACE_SPAN("request");
            usleep(count * 1000);
            continue;
        }
        for (long i = 0; i < count; i++)
            take_step(word, i);
    }
    return 0;
}
