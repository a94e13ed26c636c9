/* Writes 13 bad hooks and two good ones, and fails unless each call returns what it should. */
#include <stdio.h>

#include "swtrace.h"

static int failures;

#define EXPECT(call, code) \
    ((call) == (code) ? 0 : (failures++, fprintf(stderr, "%s is not %s\n", #call, #code)))

int main(void)
{
    static char bytes[2049];
    EXPECT(TraceHook(0x32, 1, 0, 0), 0);
    EXPECT(TraceHook(0x31, 1, 0, 0), SWTRACE_ERROR_MAJOR);
    EXPECT(TraceHook(0xA8, 1, 0, 0), SWTRACE_ERROR_MAJOR);
    EXPECT(TraceHook(0xFF, 1, 0, 0), SWTRACE_ERROR_MAJOR);
    EXPECT(TraceHook(0x177, 1, 0, 0), SWTRACE_ERROR_MAJOR);
    EXPECT(WriteAddressHookEx(0xB0, 1, TRACE_ENTRY, bytes), SWTRACE_ERROR_MAJOR);
    SWTRACE_HOOK(0x12, 1, 2, 3);
    EXPECT(TraceHook(0x77, 1, 129, 0), SWTRACE_ERROR_VALUES);
    EXPECT(TraceHook(0x77, 1, -1, 0), SWTRACE_ERROR_VALUES);
    EXPECT(TraceHook(0x77, 1, 0, 17), SWTRACE_ERROR_BUFFERS);
    EXPECT(TraceHook(0x77, 1, 0, 1, 2049, bytes), SWTRACE_ERROR_LENGTH);
    EXPECT(TraceHook(0x77, 1, 0, 1, -1, bytes), SWTRACE_ERROR_LENGTH);
    EXPECT(TraceHook(0x77, 1, 0, 1, 4, NULL), SWTRACE_ERROR_NULL);
    EXPECT(WriteAddressHookEx(0x77, 1, 2, bytes), SWTRACE_ERROR_TYPE);
    EXPECT(TraceHook(0xFE, 2, 0, 1, sizeof bytes - 1, bytes), 0);
    return failures != 0;
}
