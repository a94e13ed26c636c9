/*
 * classic STEP...
 * Makes the classic calls in order. A step is NAME[:ARGUMENT][=RESULT], and any other result than
 * the one given, or than 0, ends the program. A failed call's text goes to standard output.
 * The step write:COUNT writes numbered hooks, and mixes writes every mix of values and buffers.
 * The step list prints the open trace's hooks of major code 0x77.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "perfutil.h"
#include "tests/programs/markers/numbered.h"

static int write_numbered(int count)
{
    static UINT32 next;
    int code = 0;
    while (count-- && !code)
        code = TraceHook(NUMBERED_MAJOR, TWO_VALUES, 2, 0, gettid(), next++);
    return code;
}

static int write_mixes(void)
{
    return TraceHook(0x77, 1, 0, 0) || TraceHook(0x77, 2, 3, 0, 1, 2, 0xFFFFFFFF) ||
           TraceHook(0x77, 3, 0, 2, 3, "one", strlen("second"), "second") ||
           TraceHook(0x77, 4, 1, 2, 7, 0, "", 3, "\0\1\377") ||
           WriteAddressHookEx(0x77, 5, TRACE_ENTRY, (void *)0x1234) ||
           WriteAddressHookEx(0x77, 5, TRACE_EXIT, (void *)0x1234);
}

static int list_hooks(void)
{
    NRM2_FILE_INFO info;
    int code = Nrm2GetFileInfo(&info);
    for (const trace_hook_t *hook; !code && (hook = Nrm2GetNextHook());) {
        if (hook->major != 0x77)
            continue;
        UINT64 time = (UINT64)hook->thi << 32 | hook->tlo;
        code = time < info.start_ns || time > info.end_ns || hook->cpu_no >= info.cpus;
        printf_so("%#x:", hook->minor);
        for (int i = 0; i < hook->ints; i++)
            printf_so(" %u", hook->ival[i]);
        for (int i = 0; i < hook->strings; i++)
            printf_so(" %u'%s'", hook->slen[i], hook->sval[i]);
        printf_so("\n");
    }
    Nrm2CloseTraceFile();
    return code;
}

static int call(const char *name, char *text)
{
    int number = (int)strtol(text, NULL, 0);
#define CALL(function, ...)       \
    if (!strcmp(name, #function)) \
    return function(__VA_ARGS__)
    CALL(TraceInit, number);
    CALL(TraceTerminate);
    CALL(TraceReset);
    CALL(TraceSetMode, number);
    CALL(TraceSetMteSize, number);
    CALL(TraceSetSectionSize, number);
    CALL(TraceSetScope, TRACE_SCOPE_PROCESS, *text ? number : getpid());
    CALL(TraceSetName, text);
    CALL(TraceEnable, number);
    CALL(TraceDisable, number);
    CALL(TraceQueryMajor, number);
    CALL(TraceOn);
    CALL(TraceOff);
    CALL(TraceSuspend);
    CALL(TraceResume);
    CALL(TraceDiscard);
    CALL(TraceWriteBufferToFile, text);
    CALL(IsTraceOn);
    CALL(IsTraceActive);
    CALL(IsContMode);
    CALL(IsWrapMode);
    CALL(TraceGetIntervalId);
    CALL(SetProfilerRate, number);
    CALL(Nrm2OpenTraceFile, text);
    if (!strcmp(name, "list"))
        return list_hooks();
    if (!strcmp(name, "TraceGetName"))
        return strcmp(TraceGetName(), text) != 0;
    if (!strcmp(name, "write"))
        return write_numbered(number);
    if (!strcmp(name, "mixes"))
        return write_mixes();
    printf_se("there is no step %s\n", name);
    exit(2);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *expected = argv[i], *argument = strsep(&expected, "="),
             *name = strsep(&argument, ":");
        int result = call(name, argument ? argument : "");
        if (result && strncmp(name, "Is", 2) != 0 && !strstr(name, "Get") && !strstr(name, "Query"))
            printf_so("%s: %s\n", name, RcToString(result));
        if (result != (expected ? strtol(expected, NULL, 0) : 0)) {
            printf_se("step %d, %s, returned %d\n", i, name, result);
            return 1;
        }
    }
    return 0;
}
