/*
 * unruly HABIT AMOUNT [SEED [PLUG-IN]]
 * An application with one of the habits below. It counts its hooks in the file `ledger`, and ends
 * by printing what a tracer could have disturbed. Its output and status never depend on timing.
 */
// build: -rdynamic
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/programs/faults/ledger.h"

/* Not 0, so that a status which is merely made up shows. */
#define STATUS 42
#define AT_ONCE 16
#define LEVELS 3
/* For one handler and its hook, beside the kernel's frame. */
#define HANDLER_STACK 4096

#define REQUIRE(good) ((good) ? (void)0 : (perror(#good), abort()))

struct ledger *ledger;
static char **arguments;
static long amount;
static bool stopping;
static int writers; /* that write_until_stopped() has got going */

static void *write_some(void *count)
{
    write_hooks(open_account(), (uintptr_t)count);
    return NULL;
}

static void write_few(void)
{
    write_some((void *)20);
}

static pthread_t start(void *(*work)(void *), uintptr_t argument)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, work, (void *)argument));
    return thread;
}

static void reap(pid_t child, int expected)
{
    int status;
    REQUIRE(waitpid(child, &status, WUNTRACED) > 0 && status == expected);
}

static void in_child(void (*work)(void))
{
    pid_t child = fork();
    if (!child) {
        work();
        _exit(0);
    }
    reap(child, 0);
}

/* In bursts, so that a drain has a chance and the disk stays small. */
static void *write_until_stopped(void *seed)
{
    struct account *account = open_account();
    unsigned state = (uintptr_t)seed;
    write_hooks(account, 1);
    __atomic_add_fetch(&writers, 1, __ATOMIC_RELAXED);
    do {
        write_hooks(account, 1 + rand_r(&state) % amount);
        usleep(rand_r(&state) % 1000);
    } while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED));
    return NULL;
}

static void stop(pthread_t thread)
{
    __atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
}

/* Two threads and a child write AMOUNT hooks each, flat out. */
static void plain(void)
{
    pid_t child = fork();
    if (!child) {
        write_some((void *)amount);
        _exit(0);
    }
    pthread_t thread = start(write_some, amount);
    write_some((void *)amount);
    pthread_join(thread, NULL);
    reap(child, 0);
}

/* AMOUNT threads, and as many children, which are forked while the threads write. */
static void crowd(void)
{
    for (long done = 0; done < amount; done += AT_ONCE) {
        pthread_t threads[AT_ONCE];
        pid_t children[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++) {
            uintptr_t count = 1 + random() % 100;
            threads[i] = start(write_some, count);
            children[i] = i % 3 == 0   ? fork()
                          : i % 3 == 1 ? _Fork()
                                       : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
            if (!children[i]) {
                write_some((void *)count);
                _exit(0);
            }
        }
        for (int i = 0; i < AT_ONCE; i++) {
            pthread_join(threads[i], NULL);
            reap(children[i], 0);
        }
    }
}

static void turn_daemon(void)
{
    write_few();
    REQUIRE(!daemon(0, 1));
    struct account *account = open_account();
    write_hooks(account, amount);
    closefrom(0);
    write_hooks(account, amount);
    /* The numbers of the closed descriptors now mean something else. */
    int ends[2];
    REQUIRE(!pipe2(ends, O_NONBLOCK) && ends[0] == 0);
    for (int fd = 2; fd < 32; fd++)
        REQUIRE(dup(ends[1]) == fd);
    REQUIRE(!clearenv());
    plain();
    REQUIRE(read(ends[0], (char[1]){0}, 1) < 0 && errno == EAGAIN);
}

static void daemonize(void)
{
    REQUIRE(!prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L));
    in_child(turn_daemon);
    reap(-1, 0);
}

static void become_plain(void)
{
    execv("/proc/self/exe", (char *[]){arguments[0], "plain", "100", NULL});
    _exit(1);
}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
static void spawn_one(bool writes)
{
    pid_t child = vfork();
    if (!child) {
        if (writes)
            write_few();
        become_plain();
    }
    reap(child, STATUS << 8);
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

static void *spawn_and_exec(void *child_writes)
{
    struct account *account = open_account();
    for (long i = 0; i < amount; i++) {
        write_hooks(account, 50);
        spawn_one(child_writes);
    }
    become_plain();
    return NULL;
}

/* A thread starts AMOUNT programs by vfork, then replaces the process while the other writes. */
static void spawn(void)
{
    start(spawn_and_exec, !strcmp(arguments[1], "borrow"));
    write_until_stopped(NULL);
}

static void write_at_thread_exit(void *unused)
{
    (void)unused;
    write_few();
}

static void *only_exit(void *key)
{
    pthread_setspecific((uintptr_t)key, "");
    return NULL;
}

/* Hooks from the destructors of AMOUNT threads and from exit; every habit has those around main. */
static void edges(void)
{
    pthread_key_t key;
    REQUIRE(!pthread_key_create(&key, write_at_thread_exit) && !atexit(write_few));
    for (long i = 0; i < amount; i++)
        pthread_join(start(only_exit, key), NULL);
}

static struct account *levels[LEVELS];
static volatile sig_atomic_t handled;

/* The first two levels have timers, so they interrupt hooks; the second raises the third. */
static void on_signal(int signal)
{
    int saved_errno = errno, level = signal - SIGRTMIN;
    write_hooks(levels[level], level ? 3 : 200);
    if (level == 1)
        raise(signal + 1);
    __atomic_or_fetch(&handled, 1 << level, __ATOMIC_RELAXED);
    errno = saved_errno;
}

static void take_signals(void)
{
    size_t page = getpagesize(), size = LEVELS * (sysconf(_SC_MINSIGSTKSZ) + HANDLER_STACK);
    char *guard = mmap(NULL, page + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(!mprotect(guard + page, size, PROT_READ | PROT_WRITE));
    REQUIRE(!sigaltstack(&(stack_t){.ss_sp = guard + page, .ss_size = size}, NULL));
    timer_t timers[LEVELS];
    for (int level = 0; level < LEVELS; level++) {
        levels[level] = open_account();
        struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN + level};
        REQUIRE(!sigaction(SIGRTMIN + level, &action, NULL) &&
                !timer_create(CLOCK_MONOTONIC, &event, &timers[level]));
    }
    struct account *account = open_account();
    for (int round = 0; round < 20; round++) {
        handled = 0;
        for (int level = 0; level < 2; level++) {
            struct itimerspec once = {.it_value.tv_nsec = 1 + random() % 30000};
            timer_settime(timers[level], 0, &once, NULL);
        }
        while (handled != (1 << LEVELS) - 1)
            write_hooks(account, 10);
    }
}

static void *fork_for_signals(void *unused)
{
    in_child(take_signals);
    return unused;
}

/* AMOUNT processes on the smallest stack, whose handlers nest, also while the process joins. */
static void signals(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    REQUIRE(!pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN));
    for (long i = 0; i < amount; i++) {
        pthread_t thread;
        srandom(random());
        REQUIRE(!pthread_create(&thread, &small, fork_for_signals, NULL));
        pthread_join(thread, NULL);
    }
}

static void use_plugin(struct account *account)
{
    void *plugin = dlopen(arguments[4], RTLD_NOW);
    void (*plugin_write)(struct account *, uint64_t) = plugin ? dlsym(plugin, "plugin_write") : 0;
    REQUIRE(plugin_write);
    for (int turn = 0; turn < 200; turn++) {
        plugin_write(account, 1 + random() % 3);
        write_hooks(account, 1 + random() % 3);
    }
    REQUIRE(!dlclose(plugin));
    /* After a switch the kernel reads the last restartable sequence, so that must be mapped. */
    usleep(1);
}

/* Loads the plug-in AMOUNT times, and takes turns with it on one account. */
static void plugins(void)
{
    pthread_t thread = start(write_until_stopped, random());
    struct account *account = open_account();
    for (long i = 0; i < amount; i++)
        use_plugin(account);
    stop(thread);
}

/* Resident memory in kilobytes, without that of files, and the number of shared mappings. */
static void take_stock(long *memory, long *shared)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    REQUIRE(maps);
    for (char line[PATH_MAX + 128]; fgets(line, sizeof line, maps);) {
        *memory += strncmp(line, "Anonymous:", 10) ? 0 : strtol(line + 10, NULL, 10);
        *shared += strstr(line, " rw-s ") || strstr(line, " r--s ");
    }
    fclose(maps);
}

/* Says what AMOUNT further loads of the plug-in leave behind. */
static void reloads(void)
{
    long memory[2] = {0}, shared[2] = {0};
    struct account *account = open_account();
    use_plugin(account);
    take_stock(&memory[0], &shared[0]);
    for (long i = 0; i < amount; i++)
        use_plugin(account);
    take_stock(&memory[1], &shared[1]);
    printf("grew by %ld MB and %ld shared mappings\n", (memory[1] - memory[0]) / 1024,
           shared[1] - shared[0]);
}

/* Stops writers at random moments, and kills them, until AMOUNT have died inside a hook. */
static void kills(void)
{
    struct account *own = open_account();
    for (long inside = 0; inside < amount;) {
        struct account *victim = &ledger->accounts[ledger->count];
        pid_t child = fork();
        if (!child) {
            prctl(PR_SET_PDEATHSIG, (long)SIGKILL, 0L, 0L, 0L);
            write_some((void *)UINTPTR_MAX);
        }
        while (!victim->steps)
            usleep(20);
        for (long stops = random() % 3; stops--;) {
            usleep(random() % 200);
            kill(child, SIGSTOP);
            reap(child, W_STOPCODE(SIGSTOP));
            write_hooks(own, 100);
            kill(child, SIGCONT);
        }
        usleep(random() % 200);
        kill(child, SIGKILL);
        reap(child, SIGKILL);
        inside += (long)(victim->steps % 2);
    }
}

/* Having written hooks, enters a seccomp filter that kills for bpf or prctl, and is plain. */
static void sandbox(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, !strcmp(arguments[1], "no-bpf") ? SYS_bpf : SYS_prctl,
                 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) &&
            !prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program));
    plain();
}

/* The ledger goes with the test's folder, so a failed test leaves no writer behind. */
static void await_file(const char *name)
{
    while (access(name, F_OK) && !access("ledger", F_OK))
        usleep(2000);
}

/* Two threads write bursts of up to AMOUNT hooks, from the file `go` until the file `stop`. */
static void steady(void)
{
    await_file("go");
    write_few();
    pthread_t threads[] = {start(write_until_stopped, random()),
                           start(write_until_stopped, random())};
    char name[32];
    snprintf(name, sizeof name, "writing-%s", getenv("SWTRACE_LANE") ? "usdt" : "direct");
    while (__atomic_load_n(&writers, __ATOMIC_RELAXED) < 2)
        usleep(100);
    close(creat(name, 0666));
    await_file("stop");
    stop(threads[0]);
    stop(threads[1]);
}

static const struct {
    const char *name;
    void (*run)(void);
} habits[] = {
    {"plain", plain},     {"crowd", crowd}, {"daemon", daemonize}, {"spawn", spawn},
    {"borrow", spawn},    {"edges", edges}, {"signals", signals},  {"plugins", plugins},
    {"reloads", reloads}, {"kills", kills}, {"no-bpf", sandbox},   {"no-prctl", sandbox},
    {"steady", steady},
};

/* As early as the library's own constructor. `steady` may be older than its facility. */
static __attribute__((constructor(101))) void before_main(int argc, char **argv)
{
    int fd = open("ledger", O_RDWR | O_CREAT, 0666);
    REQUIRE(argc > 2 && fd >= 0 && !ftruncate(fd, sizeof *ledger));
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(ledger != MAP_FAILED && !close(fd));
    for (int i = 0; i < PATTERN_SIZE; i++)
        ledger->pattern[i] = pattern_byte(i);
    if (strcmp(argv[1], "steady") != 0)
        write_few();
}

static __attribute__((destructor(101))) void after_main(void)
{
    write_few();
}

static void describe_self(void)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("children: %s\nblocked or caught:", waitpid(-1, NULL, WNOHANG) < 0 ? "none" : "some");
    for (int signal = 1; signal <= SIGSYS; signal++) {
        struct sigaction action = {0};
        sigaction(signal, NULL, &action);
        if (sigismember(&blocked, signal) ||
            (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN))
            printf(" %d", signal);
    }
    printf("\ndescriptors:");
    for (int fd = 0; fd < 256; fd++) {
        if (fcntl(fd, F_GETFD) >= 0)
            printf(" %d", fd);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    arguments = argv;
    amount = strtol(argv[2], NULL, 10);
    srandom(argc > 3 ? strtoul(argv[3], NULL, 10) : 1);
    for (size_t i = 0; i < sizeof habits / sizeof *habits; i++) {
        if (!strcmp(argv[1], habits[i].name)) {
            habits[i].run();
            describe_self();
            return STATUS;
        }
    }
    return 2;
}
