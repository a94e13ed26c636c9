/*
 * colliding_namespaces COMMAND...
 * Finds two PID namespaces whose first choice of IDs is the same, and runs the command as process 1
 * of one and then of the other. The command `old` says hello as a program linked with 0.1.0 does.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bpf/shared.h"

static uint32_t first_choice(const char *namespace)
{
    struct stat file;
    if (stat(namespace, &file))
        err(1, "%s", namespace);
    return foreign_ids(file.st_ino);
}

static void say_old_hello(void)
{
    const char *path = getenv(SHARED_VARIABLE);
    int fd = path ? open(path, O_RDWR) : -1;
    struct shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        err(1, SHARED_VARIABLE);
    uint32_t pid = first_choice("/proc/self/ns/pid") + 1;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t message[MESSAGE_WORDS + 6] = {
        6, nrm2_ids(pid, pid), nrm2_word(6 * 8, NRM2_TYPE_VALUES, NRM2_MAJOR_BOOK, NOTICE_PROCESS),
        now.tv_sec * 1000000000ull + now.tv_nsec, [6] = 1};
    struct mailbox *mailbox = shared->mailboxes;
    memcpy(mailbox->words + mailbox->head, message, sizeof message);
    __atomic_fetch_add(&mailbox->head, sizeof message / 8, __ATOMIC_RELEASE);

    const struct registry_entry *drain = shared->registry.entries;
    for (uint32_t first = READ_ONCE(drain->rounds); READ_ONCE(drain->rounds) - first < 2;)
        usleep(1000);
}

/* The child waits for SIGUSR1, which is blocked. */
static pid_t start_in_namespace(char **command, const sigset_t *go)
{
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0);
    if (child < 0)
        err(1, "clone");
    if (child)
        return child;
    sigwaitinfo(go, NULL);
    if (strcmp(*command, "old") != 0)
        _exit(execv(*command, command));
    say_old_hello();
    _exit(0);
}

static bool run(pid_t child)
{
    int status;
    return !kill(child, SIGUSR1) && waitpid(child, &status, 0) == child && !status;
}

int main(int argc, char **argv)
{
    static pid_t chosen_by[NAMESPACE_OFFSETS + 1];
    sigset_t go;
    sigemptyset(&go);
    sigaddset(&go, SIGUSR1);
    sigprocmask(SIG_BLOCK, &go, NULL);
    if (argc < 2 || unshare(CLONE_NEWUSER))
        err(1, "no command, or no user namespace");
    pid_t child, *rival;
    for (;; *rival = child) {
        char path[64];
        child = start_in_namespace(argv + 1, &go);
        snprintf(path, sizeof path, "/proc/%d/ns/pid", child);
        rival = &chosen_by[first_choice(path) / TASK_IDS];
        if (*rival)
            break;
    }
    bool first = run(*rival), second = run(child);
    *rival = 0;
    for (int i = 0; i <= NAMESPACE_OFFSETS; i++) {
        if (chosen_by[i])
            kill(chosen_by[i], SIGKILL);
    }
    while (wait(NULL) > 0)
        continue;
    return !first || !second;
}
