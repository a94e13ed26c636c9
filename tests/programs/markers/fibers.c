/*
 * fibers WORD...: each fiber is in a span "request" from its first turn to its second, and is
 * labelled with its number. The counter "step" marks each turn, from 0.
 *
 *   N  @N     fiber N has a turn; on another thread
 *   wait=MS   the scheduler sleeps
 *   tasks     from here on, the scheduler says which fiber runs, as task N
 *   loose     from here on, the spans are SWTRACE_BEGIN and SWTRACE_END
 *   recurse   calls walk(), which has a large frame, four deep
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <swtrace.h>
#include <ucontext.h>
#include <unistd.h>

#define FIBERS 64
#define UNSEEN __attribute__((no_instrument_function))

static ucontext_t scheduler, fibers[FIBERS];
static bool is_open[FIBERS], tells_tasks, is_loose;

static __attribute__((noinline)) void yield(int number)
{
    char label[16];
    snprintf(label, sizeof label, "%d", number);
    SWTRACE_LABEL(label);
    swapcontext(&fibers[number], &scheduler);
}

static __attribute__((noinline)) void serve(int number)
{
    if (is_loose) {
        SWTRACE_BEGIN("request");
        yield(number);
        SWTRACE_END();
    } else {
        SWTRACE_SPAN("request");
        yield(number);
    }
}

static UNSEEN void *take_turn(void *word)
{
    static char stacks[FIBERS][1 << 16];
    static int step;
    int number = (int)strtol(word, NULL, 10);
    is_open[number] = !is_open[number];
    if (is_open[number]) {
        getcontext(&fibers[number]);
        fibers[number].uc_stack = (stack_t){.ss_sp = stacks[number], .ss_size = sizeof *stacks};
        fibers[number].uc_link = &scheduler;
        makecontext(&fibers[number], (void (*)(void))serve, 1, number);
    }
    SWTRACE_COUNTER("step", step++);
    if (tells_tasks)
        SWTRACE_TASK_ENTER(number);
    swapcontext(&scheduler, &fibers[number]);
    if (tells_tasks)
        SWTRACE_TASK_LEAVE();
    usleep(100);
    return NULL;
}

// NOLINTNEXTLINE(misc-no-recursion): that is what it is for
static __attribute__((noinline)) void walk(int depth)
{
    char buffer[16384];
    __asm__ volatile("" : : "r"(buffer) : "memory");
    SWTRACE_COUNTER("step", 4 - depth);
    if (depth > 1)
        walk(depth - 1);
    SWTRACE_COUNTER("step", 3 + depth);
}

int main(int argc, char **argv)
{
    for (char **word = argv + 1; word < argv + argc; word++) {
        pthread_t thread;
        if (!strcmp(*word, "tasks"))
            tells_tasks = true;
        else if (!strcmp(*word, "loose"))
            is_loose = true;
        else if (!strcmp(*word, "recurse"))
            walk(4);
        else if (!strncmp(*word, "wait=", 5))
            usleep(1000 * strtol(*word + 5, NULL, 10));
        else if (**word != '@')
            take_turn(*word);
        else if (pthread_create(&thread, NULL, take_turn, *word + 1) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}
