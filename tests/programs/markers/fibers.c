/*
 * fibers [tasks] [move]: two fibers take turns, and each is in a span "request" of one site. The
 * first begins at step 0 and ends at step 2, and the second lasts from step 1 to step 3. The counter
 * "step" marks each step. With "tasks", the scheduler says which fiber runs. With "move", another
 * thread resumes them.
 */
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <swtrace.h>
#include <ucontext.h>
#include <unistd.h>

#define ROUNDS 3

static ucontext_t scheduler, fibers[2];
static bool tells_tasks;

static void run_fiber(int index)
{
    SWTRACE_SPAN("request");
    SWTRACE_LABEL(index ? "second" : "first");
    swapcontext(&fibers[index], &scheduler);
}

static void take_step(int step)
{
    SWTRACE_COUNTER("step", step);
    if (tells_tasks)
        SWTRACE_TASK_ENTER(1 + step % 2);
    swapcontext(&scheduler, &fibers[step % 2]);
    if (tells_tasks)
        SWTRACE_TASK_LEAVE();
    usleep(2000);
}

static void *finish(void *unused)
{
    take_step(2);
    take_step(3);
    return unused;
}

int main(int argc, char **argv)
{
    static char stacks[2][1 << 16];
    tells_tasks = argc > 1 && !strcmp(argv[1], "tasks");
    for (int round = 0; round < ROUNDS; round++) {
        for (int index = 0; index < 2; index++) {
            getcontext(&fibers[index]);
            fibers[index].uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = sizeof *stacks};
            fibers[index].uc_link = &scheduler;
            makecontext(&fibers[index], (void (*)(void))run_fiber, 1, index);
            take_step(index);
        }
        pthread_t thread;
        if (strcmp(argv[argc - 1], "move") != 0)
            finish(NULL);
        else if (pthread_create(&thread, NULL, finish, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}
