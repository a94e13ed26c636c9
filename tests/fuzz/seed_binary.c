/* The source of the seeds of the fuzzers `elf` and `cfi`. It has a little of all that they read. */
#define _SDT_HAS_SEMAPHORES 1 // NOLINT(*-reserved-identifier,cert-dcl*)
#include <sys/sdt.h>

#define KEPT __attribute__((noinline, used))

volatile unsigned short seed_probe_semaphore
    __attribute__((section(".probes"), visibility("hidden")));
static volatile int sink;

int imported(void *pointer);
__attribute__((cold)) int complain(void);
int branches(int choice) __asm__("_ZN1n1tIiE8branchesB1xEi");

static KEPT int realigned(int size)
{
    _Alignas(64) char block[size];
    return imported(block) + sink;
}

int branches(int choice)
{
    if (seed_probe_semaphore)
        DTRACE_PROBE2(seed, probe, choice, sink);
    switch (choice) {
    case 0:
        return realigned(9);
    case 1:
        return sink * 3;
    case 2:
        return sink + imported(0);
    case 3:
        return complain() + sink;
    case 4:
        return sink ^ 77;
    default:
        return 0;
    }
}

#ifdef __x86_64__
/* A split function with an alias, a signal frame with expressions, and code without rules. */
__asm__(
    ".text; .type a,@function; a: .type b,@function; b: .cfi_startproc; call a.part.0;"
    "jnz a.part.0; ret; .cfi_endproc; .size a,.-a; .size b,.-b\n"
    ".type a.part.0,@function; a.part.0: .cfi_startproc; .cfi_signal_frame;"
    ".cfi_escape 0x0f,3,0x77,8,0x06; .cfi_escape 0x10,16,6,0x77,0,0x31,0x33,0x24,0x22; nop;"
    ".cfi_remember_state; .cfi_def_cfa %rbx,16; .cfi_register %rbp,%rax; nop;"
    ".cfi_restore_state; ret; .cfi_endproc; .size a.part.0,.-a.part.0\n"
    ".type swtrace_hook_short,@function; swtrace_hook_short: push %rbp; mov %rsp,%rbp;"
    "sub $24,%rsp; call a; call *%rax; leave; ret; .size swtrace_hook_short,.-swtrace_hook_short");
#endif
