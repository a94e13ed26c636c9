#include "post/explain/words.h"

#include <stdarg.h>

#include "post/text/escape.h"

#define LONGEST_NAME 512
/* A minor fault takes at least about this long. */
#define FAULT_NS 500

void say(const struct words *words, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(words->to, format, arguments);
    va_end(arguments);
}

void say_traced(const struct words *words, const char *text)
{
    char safe[LONGEST_NAME];
    say(words, "%s", escape_string(safe, sizeof safe, text));
}

void say_quoted(const struct words *words, const char *text)
{
    char safe[LONGEST_NAME];
    if (text)
        say(words, " \"%s\"", escape_string(safe, sizeof safe, text));
}

static void say_called(const struct words *words, const char *function)
{
    say_traced(words, function);
    if (!strpbrk(function, "(+") && strncmp(function, "0x", 2) != 0)
        say(words, "()");
}

void say_name(const struct words *words, const struct name *name)
{
    if (name->kind == KIND_FUNCTION || name->kind == KIND_ADDRESS || name->kind == KIND_PTHREAD ||
        name->kind == KIND_SYSCALL)
        say_called(words, name->text);
    else
        say_traced(words, name->text);
}

void say_function(const struct words *words, const struct place *place)
{
    say_called(words, place->function);
}

void say_who(const struct words *words, struct who who)
{
    say_traced(words, *who.name ? who.name : "thread");
    say(words, " [%u]", who.tid);
}

void say_rival(const struct words *words, const struct sum *rival)
{
    say_who(words, (struct who){.tid = rival->a, .name = rival->what});
    if (rival->b)
        say(words, " or other unrecorded threads");
}

void say_irq(const struct words *words, const struct sum *irq)
{
    bool soft = irq->a == NRM2_IRQ_SOFT;
    const char *name = soft ? kernel_soft_interrupt_name(irq->b)
                            : kernel_interrupt_name(words->explainer->setup.kernel, irq->b);
    if (irq->a == NRM2_IRQ_TIMER) {
        say(words, "the timer");
    } else if (name) {
        say(words, "%sinterrupt ", soft ? "soft " : "");
        say_traced(words, name);
    } else {
        say(words, "%sinterrupt %u", soft ? "soft " : "", (unsigned)irq->b);
    }
}

const char *call_of(const struct words *words, const struct wait *wait)
{
    return wait->call == NRM2_NO_CALL
               ? NULL
               : nrm2_call_name(words->explainer->setup.kernel->arch, wait->call);
}

bool is_sleep(const struct words *words, const struct wait *wait)
{
    const char *call = call_of(words, wait);
    return call && strstr(call, "nanosleep") && wait->task_state == NRM2_TASK_SLEEPING;
}

bool is_faulting(const struct evidence *evidence)
{
    if (evidence->faulting)
        return 3 * evidence->faulting >= evidence->samples;
    return evidence->faults && 4 * evidence->faults * FAULT_NS > evidence->parts[THREAD_RUNNING];
}

uint64_t usual_wait(const struct words *words, const struct waits *waits)
{
    uint64_t total = 0;
    for (size_t i = 0; i < words->typical->wait_count; i++) {
        if (waits_are_alike(&words->typical->waits[i]->longest, &waits->longest))
            total += words->typical->waits[i]->total;
    }
    return total;
}

/* Returns the words that lead to the waker. */
static const char *say_obstacle(const struct words *words, const struct wait *wait,
                                const struct name *span)
{
    static const struct {
        const char *prefix, *noun, *waker;
    } objects[] = {
        {"pthread_mutex_", "mutex", " held by "},
        {"pthread_rwlock_", "read-write lock", " held by "},
        {"pthread_cond_", "condition", " signalled by "},
        {"pthread_barrier_", "barrier", " reached last by "},
        {"sem_", "semaphore", " posted by "},
    };
    const char *call = call_of(words, wait);
    if (wait->task_state == NRM2_TASK_STOPPED) {
        say(words, "stopped by a signal or a debugger");
        return " and continued by ";
    }
    for (size_t i = 0; wait->primitive && i < COUNT_OF(objects); i++) {
        if (starts_with(wait->primitive->text, objects[i].prefix)) {
            say(words, "for %s %#llx", objects[i].noun, (unsigned long long)wait->object);
            return objects[i].waker;
        }
    }
    say(words, "in ");
    if (span) {
        say_name(words, span);
        say(words, " > ");
    }
    if (wait->primitive || call) {
        say_called(words, wait->primitive ? wait->primitive->text : call);
    } else if (wait->call != NRM2_NO_CALL) {
        say(words, "system call %u", wait->call & ~NRM2_CALL_32);
    } else {
        say(words, "the kernel");
    }
    return " for ";
}

static void say_waker(const struct words *words, const char *lead, const struct wait *wait,
                      const struct activity *waker, uint32_t pid)
{
    if (waker) {
        say(words, "%s%s", lead, waker->who.pid != pid && !waker->who.outside ? "process " : "");
        say_who(words, waker->who);
        if (wait->wake == WAKE_SOFT)
            say(words, " (if its packet came over loopback)");
    } else if (wait->waker_tid) {
        say(words, "%sthread [%u]", lead, wait->waker_tid);
    } else if (wait->wake == WAKE_INTERRUPT && !is_sleep(words, wait)) {
        say(words, wait->task_state == NRM2_TASK_UNINTERRUPTIBLE ? " for a disk or another device"
                   : wait->primitive                             ? " until it timed out"
                                     : " until a timer or a device woke it");
    }
}

void say_wait(const struct words *words, const struct wait *wait, const struct activity *waker,
              uint32_t pid)
{
    say_waker(words, say_obstacle(words, wait, NULL), wait, waker, pid);
}

void say_own_wait(const struct words *words, const struct waits *waits)
{
    const struct wait *wait = &waits->longest;
    const struct occurrence *of = &words->slow->of;
    const char *lead = say_obstacle(words, wait, wait->span == of->label->name ? NULL : wait->span);
    say_waker(words, lead, wait, waits->links ? waits->chain : NULL, of->pid);
}

bool say_activity(const struct words *words, const char *lead, const struct activity *activity,
                  size_t most_spans)
{
    const struct place *function = activity->function;
    if (3 * activity->function_samples < activity->samples ||
        2 * activity->parts[THREAD_BLOCKED] > activity->length)
        function = NULL;
    size_t depth = MIN(activity->depth, most_spans);
    if (function && depth && !strcmp(function->function, activity->path[0]->text) && depth == 1)
        depth = 0;
    if (!depth && !function)
        return false;
    say(words, "%sin ", lead);
    for (size_t i = depth; i--;) {
        say_name(words, activity->path[i]);
        say(words, "%s", i ? " > " : "");
    }
    say_quoted(words, activity->text);
    if (function) {
        say(words, "%s", depth ? ", running " : "");
        say_function(words, function);
    }
    if (function && 2 * activity->faulting > activity->samples)
        say(words, ", taking page faults");
    return true;
}
