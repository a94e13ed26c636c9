#include "loader/attach/load_errors.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "loader/common/error.h"
#include "loader/common/machine.h"

#define KERNEL_ENOTSUPP 524 /* the compiler's error, which libc does not know */
#define LOG_BEGINS "-- BEGIN PROG LOAD LOG --\n"
#define LOG_SUMMARY "\nprocessed "

static libbpf_print_fn_t debug_printer;

static __thread struct {
    char program[32];  /* the program that the verifier's log is about */
    char verdict[256]; /* the log's last line, or else libbpf's first warning */
} heard;

/* The log ends with the reason, and then a line of statistics. */
static void keep_verdict(char *log)
{
    char *end = strstr(log, LOG_SUMMARY);
    if (!end)
        return;
    *end = 0;
    char *line = strrchr(log, '\n');
    snprintf(heard.verdict, sizeof heard.verdict, "%s", line ? line + 1 : log);
}

static int keep_warning(enum libbpf_print_level level, const char *format, va_list arguments)
{
    if (debug_printer) {
        va_list copy;
        va_copy(copy, arguments);
        debug_printer(level, format, copy);
        va_end(copy);
    }
    char *text;
    if (level != LIBBPF_WARN || vasprintf(&text, format, arguments) < 0)
        return 0;
    char *log = strstr(text, LOG_BEGINS);
    if (log && sscanf(text, "libbpf: prog '%31[^']", heard.program) == 1)
        keep_verdict(log + strlen(LOG_BEGINS));
    else if (!*heard.verdict)
        snprintf(heard.verdict, sizeof heard.verdict, "%.*s", (int)strcspn(text, "\n"), text);
    free(text);
    return 0;
}

libbpf_print_fn_t load_errors_listen(void)
{
    memset(&heard, 0, sizeof heard);
    libbpf_print_fn_t printer = libbpf_set_print(keep_warning);
    if (getenv("SWTRACE_DEBUG") && printer != keep_warning)
        debug_printer = printer;
    return printer;
}

/* The errno from opening `count` descriptors at once, or 0. */
static int try_descriptors(unsigned count)
{
    int fds[count], code = 0;
    unsigned opened = 0;
    while (opened < count && !code) {
        if ((fds[opened] = eventfd(0, EFD_CLOEXEC)) < 0)
            code = errno;
        else
            opened++;
    }
    while (opened)
        close(fds[--opened]);
    return code;
}

int load_errors_explain(int code, unsigned descriptors)
{
    int shortage = code == EMFILE || code == ENFILE ? code : try_descriptors(descriptors);
    if (shortage == EMFILE || shortage == ENFILE)
        return loader_fail(shortage, "cannot load the BPF programs: %m");
    if (code == ENOMEM || (code == E2BIG && !*heard.program))
        return loader_fail(ENOMEM,
                           "not enough memory for the buffers, perhaps by a cgroup's limit; "
                           "choose smaller ones with -s");
    struct utsname host;
    uname(&host);
    if (machine_is_too_old())
        return loader_fail(code,
                           "cannot load the BPF programs: this is Linux %s, and swtrace needs 6.1 "
                           "or later; a user without privileges can still record markers",
                           host.release);
    if (code == KERNEL_ENOTSUPP)
        return loader_fail(ENOTSUP,
                           "the kernel cannot compile the BPF programs; set "
                           "net.core.bpf_jit_enable to 1, or raise net.core.bpf_jit_limit");
    if (*heard.program)
        return loader_fail(code,
                           "the verifier of Linux %s refuses the BPF program %s: %s; please report "
                           "this, with what SWTRACE_DEBUG=1 prints",
                           host.release, heard.program, heard.verdict);
    if (code == EPERM || code == EACCES)
        return loader_fail(EPERM,
                           "the kernel does not let this process load the BPF programs (%s); it "
                           "needs CAP_BPF and CAP_PERFMON outside any user namespace, and leave "
                           "from any seccomp filter or security module",
                           heard.verdict);
    return loader_fail(code, "cannot load the BPF programs: %m (%s); SWTRACE_DEBUG=1 shows more",
                       heard.verdict);
}
