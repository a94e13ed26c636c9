/*
 * probed MODE: functions and USDT probes of every awkward shape, in a program that knows nothing of
 * swtrace. Each mode checks its own results, and prints "ok".
 */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier,cert-dcl*) */

#include <dlfcn.h>
#include <err.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define FUNCTION(name, body)                                                          \
    long name(long a, long b);                                                        \
    __asm__(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name \
            ": .cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n" \
            ".popsection")
#define CALL(name) \
    "sub $8,%rsp; .cfi_def_cfa_offset 16; call " #name "; add $8,%rsp; .cfi_def_cfa_offset 8;"
#define CHECK(condition) ((condition) ? (void)0 : errx(1, "wrong: %s", #condition))
#define KEPT __attribute__((noinline, used))

FUNCTION(shape_leaf, "lea 1(%rdi),%rax; ret");
FUNCTION(shape_empty, "ret");
FUNCTION(shape_loop, "dec %rdi; jg shape_loop; mov %rdi,%rax; ret");
FUNCTION(shape_while, "test %rdi,%rdi; jz 1f; dec %rdi; jmp shape_while; 1: mov %rsi,%rax; ret");
FUNCTION(shape_tail, "jmp shape_middle");
FUNCTION(shape_middle, "inc %rdi; jmp unnamed");
FUNCTION(unnamed, CALL(shape_leaf) "ret");
FUNCTION(shape_maybe, "cmp %rsi,%rdi; jl shape_leaf; mov $-1,%rax; ret");
FUNCTION(shape_pointer, "jmp *%rsi");
FUNCTION(shape_locked, "lock incq (%rdi); mov (%rdi),%rax; ret");
FUNCTION(shape_vector, "vzeroupper; mov %rdi,%rax; ret");
FUNCTION(holds_data, "mov %rdi,%rax; ret; .byte 0x90, 0xc3");
FUNCTION(ping, "dec %rdi; jg pong; ret");
FUNCTION(pong, "jmp ping");

/* Each takes its jump, to `taken`, exactly when the processor does. */
FUNCTION(taken, "mov $1,%eax; ret");
#define CONDITIONS(X) \
    X(o) X(no) X(b) X(ae) X(e) X(ne) X(be) X(a) X(s) X(ns) X(p) X(np) X(l) X(ge) X(le) X(g)
#define DEFINE_JUMP(c) FUNCTION(jump_##c, "cmp %rsi,%rdi; j" #c " taken; xor %eax,%eax; ret");
#define LIST_JUMP(c) jump_##c,
CONDITIONS(DEFINE_JUMP)

static void shapes(void)
{
    long word = 6;
    shape_empty(0, 0);
    CHECK(shape_loop(5, 0) == 0);
    CHECK(shape_while(5, 7) == 7);
    CHECK(shape_tail(1, 0) == 3);
    CHECK(unnamed(1, 0) == 2);
    CHECK(shape_maybe(1, 2) == 2);
    CHECK(shape_maybe(2, 1) == -1);
    CHECK(shape_pointer(1, (long)shape_leaf) == 2);
    CHECK(shape_locked((long)&word, 0) == 7);
    CHECK(shape_vector(9, 0) == 9);
    CHECK(holds_data(4, 0) == 4);
    ping(20, 0);
}

/* Prints the hooks that it should have. */
static void conditions(void)
{
    long (*const jumps[])(long, long) = {CONDITIONS(LIST_JUMP)};
    const long numbers[] = {0, 1, 3, -1, INT64_MIN};
    for (int jump = 0; jump < 16; jump++) {
        for (int i = 0; i < 25; i++)
            puts(jumps[jump](numbers[i / 5], numbers[i % 5]) ? "(())" : "()");
    }
}

static jmp_buf back;
static volatile int count;

KEPT void leap(void)
{
    longjmp(back, 1);
}

KEPT void land(void)
{
    if (!setjmp(back))
        leap();
    count++;
}

KEPT void spawn(void)
{
    int status = 1;
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (!pid)
        _exit(0);
    CHECK(waitpid(pid, &status, 0) == pid && !status);
}

KEPT void tick(void)
{
    count++;
}

#define SEMAPHORE(name) \
    __attribute__((section(".probes"), used)) volatile unsigned short shop_##name##_semaphore
SEMAPHORE(forms);
SEMAPHORE(text);
SEMAPHORE(guarded);
SEMAPHORE(vector);
__attribute__((used)) int32_t prices[] = {10, -20, 30};

/* The string lies across two pages that the process has not touched. */
static const char *untouched(const char *text)
{
    int file = memfd_create("text", MFD_CLOEXEC);
    CHECK(pwrite(file, text, strlen(text) + 1, 4090) > 0);
    char *pages = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE, file, 0);
    CHECK(pages != MAP_FAILED);
    return pages + 4090;
}

static void usdt(void)
{
    static char endless[5000];
    memset(endless, 'x', sizeof endless - 1);
    /* clang-format off */
    __asm__ volatile(STAP_PROBE_ASM(shop, forms,
                         8@%%rax -1@%%al 1@%%ah 2@%%ax -4@$-7 -4@4(%%rdx) 4@(%%rdx,%%rcx,4)
                         -4@4+prices(%%rip))
                     : : "a"(0x11223344556677F8), "d"(prices), "c"(2L) : "memory");
    __asm__ volatile(STAP_PROBE_ASM(shop, vector, 4@$5 8f@%%xmm0) : :);
    /* clang-format on */
    DTRACE_PROBE3(shop, text, untouched("across two pages"), 42, "second");
    DTRACE_PROBE3(shop, text, (const char *)NULL, 43, (const char *)endless);
    if (shop_guarded_semaphore)
        DTRACE_PROBE(shop, guarded);
    printf("semaphore %d\n", shop_guarded_semaphore);
}

/* Obeys lines of input: a library to load, or an empty one to call into it and `tick`. */
static void serve(void)
{
    int (*work)(int) = NULL;
    for (char line[4096]; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = 0;
        if (*line)
            CHECK((work = (int (*)(int))dlsym(dlopen(line, RTLD_NOW), "plugin_work")));
        else
            tick();
        CHECK(!work || work(1) == 2);
    }
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "shapes")) {
        shapes();
    } else if (!strcmp(mode, "conditions")) {
        conditions();
    } else if (!strcmp(mode, "leaps")) {
        land();
        spawn();
        tick();
        CHECK(count == 2);
    } else if (!strcmp(mode, "usdt")) {
        usdt();
    } else {
        serve();
    }
    puts("ok");
    return 0;
}
