/* The calls that write an application's own hooks. */
#include <stdarg.h>

#include "api/marker/fast.h"
#include "api/swtrace.h"

_Static_assert(SWTRACE_ERROR_TYPE - SWTRACE_ERROR_MAJOR == NRM2_REFUSED_TYPE,
               "the error codes follow the refusals");

static int refuse(enum nrm2_refusal why, uint32_t major)
{
    if (swtrace_semaphore.any)
        swtrace_refuse(why, major);
    return SWTRACE_ERROR_MAJOR + (int)why;
}

static __attribute__((noinline)) void send_values(uint32_t major, uint32_t minor, uint32_t count,
                                                  const uint64_t *values, uint64_t caller)
{
    if (nrm2_is_user_major(major))
        swtrace_send(
            &(struct hook){PROBE_HOOK, major, minor, count, .values = values, .caller = caller});
    else
        refuse(NRM2_REFUSED_MAJOR, major);
}

static __attribute__((noinline)) void send_short(uint64_t word, uint64_t first, uint64_t second,
                                                 uint64_t caller)
{
    if (!is_bystander() && !swtrace_table_short(DIRECT_APPLICATION, word, first, second, NULL))
        send_values(nrm2_word_major(word), nrm2_word_minor(word),
                    (nrm2_word_length(word) - NRM2_HOOK_HEADER) / 8, (uint64_t[]){first, second},
                    caller);
}

static __attribute__((noinline)) void send_long(uint32_t major, uint32_t minor, uint32_t count,
                                                const uint64_t *values, uint64_t caller)
{
    if (!swtrace_table_long(major, minor, count, values))
        send_values(major, minor, count, values, caller);
}

void swtrace_hook_short(uint64_t word, uint64_t first, uint64_t second)
{
    if (!fast_short(DIRECT_APPLICATION, word, 2, first, second))
        send_short(word, first, second, CALLER);
}

void swtrace_hook_long(uint32_t major, uint32_t minor, uint32_t count, const uint64_t *values)
{
    if (!fast_long(DIRECT_APPLICATION, major, minor, count, values) && !is_bystander())
        send_long(major, minor, count, values, CALLER);
}

/* The arrays are as large as this hook needs, not as the largest: signal stacks are small. */
static __attribute__((noinline)) int trace_any(uint32_t major, uint32_t minor, int value_count,
                                               int buffer_count, va_list arguments, uint64_t caller)
{
    if (value_count < 0 || value_count > NRM2_MAX_VALUES)
        return refuse(NRM2_REFUSED_VALUES, major);
    if (buffer_count < 0 || buffer_count > NRM2_MAX_BUFFERS)
        return refuse(NRM2_REFUSED_BUFFERS, major);

    uint64_t values[value_count + 1];
    struct probe_buffer buffers[buffer_count + 1];
    for (int i = 0; i < value_count; i++)
        values[i] = va_arg(arguments, uint32_t);
    for (int i = 0; i < buffer_count; i++) {
        /* An int and a size_t fill the same slot, and only an int's half of it is defined. */
        buffers[i].size = va_arg(arguments, uint32_t);
        buffers[i].address = (uintptr_t)va_arg(arguments, const void *);
        if (buffers[i].size > NRM2_MAX_BUFFER_SIZE)
            return refuse(NRM2_REFUSED_LENGTH, major);
        if (!buffers[i].address)
            return refuse(NRM2_REFUSED_NULL, major);
    }
    if (swtrace_semaphore.any)
        swtrace_send(&(struct hook){PROBE_HOOK, major, minor, value_count, buffer_count, values,
                                    buffers, caller});
    return 0;
}

int TraceHook(uint32_t major, uint32_t minor, int values, int buffers, ...)
{
    if (unlikely(!nrm2_is_user_major(major)))
        return refuse(NRM2_REFUSED_MAJOR, major);
    bool simple = !buffers && (unsigned)values <= FAST_VALUES;
    if (simple && (!swtrace_semaphore.any || is_bystander()))
        return 0;

    int status = 0;
    va_list arguments;
    va_start(arguments, buffers);
    if (simple && values <= 2) {
        uint32_t first = values > 0 ? va_arg(arguments, uint32_t) : 0;
        uint32_t second = values > 1 ? va_arg(arguments, uint32_t) : 0;
        uint64_t word = values_word(major, minor, values);
        if (!fast_short(DIRECT_APPLICATION, word, 2, first, second))
            send_short(word, first, second, CALLER);
    } else if (simple) {
        uint64_t wide[FAST_VALUES] = {0};
        for (int i = 0; i < values; i++)
            wide[i] = va_arg(arguments, uint32_t);
        if (!fast_long(DIRECT_APPLICATION, major, minor, values, wide))
            send_long(major, minor, values, wide, CALLER);
    } else {
        status = trace_any(major, minor, values, buffers, arguments, CALLER);
    }
    va_end(arguments);
    return status;
}

int WriteAddressHookEx(uint32_t major, uint32_t minor, uint32_t type, void *address)
{
    if (!nrm2_is_user_major(major))
        return refuse(NRM2_REFUSED_MAJOR, major);
    if (type != TRACE_ENTRY && type != TRACE_EXIT)
        return refuse(NRM2_REFUSED_TYPE, major);
    minor = type == TRACE_EXIT ? minor | NRM2_MINOR_EXIT : minor & ~NRM2_MINOR_EXIT;
    uint64_t value = (uintptr_t)address;
    if (swtrace_semaphore.any)
        swtrace_send(&(struct hook){PROBE_ADDRESS_HOOK, major, minor, 1, .values = &value,
                                    .caller = CALLER});
    return 0;
}
