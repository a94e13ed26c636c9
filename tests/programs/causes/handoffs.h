/* Requests that are async intervals on a worker, or spans of fibers. */
#pragma once

#include <ucontext.h>

#include "peers.h"

#define BATCH_JOB (REQUESTS + 1)

static int jobs[2];
static sem_t is_done;

static void hand_on(int id)
{
    SWTRACE_FLOW_OUT(id);
    MUST(write(jobs[1], &id, sizeof id));
}

static void work_on_jobs(void)
{
    for (int id; read(jobs[0], &id, sizeof id) > 0;) {
        SWTRACE_FLOW_IN(id);
        if (id == BATCH_JOB || (id == slow_request && !strcmp(truth.cause, "running")))
            rebuild_index();
        if (id == BATCH_JOB)
            continue;
        SWTRACE_ASYNC_END("request", id);
        sem_post(&is_done);
    }
}

static void open_queue(void)
{
    MUST(pipe(jobs));
    expect_root("queue", "in a queue", "worker", start_thread("worker", work_on_jobs)->tid);
}

static void before_queue(void)
{
    hand_on(BATCH_JOB);
}

static void open_pool(void)
{
    open_queue();
    truth.cause = "running";
    SET(truth.words, "it ran for .* on worker \\[%d\\].* in rebuild_index\\(\\)", truth.root_tid);
}

static void request_on_pool(int id, const char *label)
{
    SWTRACE_ASYNC_BEGIN("request", id);
    SWTRACE_ASYNC_LABEL("request", id, label);
    hand_on(id);
    sem_wait(&is_done);
}

static ucontext_t scheduler, fiber;
static const char *fiber_label;

static void run_fiber(int id)
{
    SWTRACE_SPAN("request");
    SWTRACE_LABEL(fiber_label);
    ask(id == slow_request);
    swapcontext(&fiber, &scheduler);
    take_answer();
}

static void resume(int id)
{
    SWTRACE_TASK_ENTER(id);
    swapcontext(&scheduler, &fiber);
    SWTRACE_TASK_LEAVE();
}

static void start_fiber(int id, const char *label)
{
    static char stack[1 << 16];
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &scheduler;
    fiber_label = label;
    makecontext(&fiber, (void (*)(void))run_fiber, 1, id);
    resume(id);
}

/* The fiber is suspended while its scheduler polls. */
static void request_awaiting(int id, const char *label)
{
    start_fiber(id, label);
    MUST(epoll_wait(poller, &(struct epoll_event){0}, 1, -1));
    SWTRACE_TASK_READY(id);
    resume(id);
}

static void open_starved(void)
{
    open_pipe_pair(&client.in, &client.out);
    expect_root("queue", "in a queue", "planted", gettid());
}

/* The fiber is ready at once, but another task keeps the thread. */
static void request_starved(int id, const char *label)
{
    start_fiber(id, label);
    SWTRACE_TASK_READY(id);
    if (id == slow_request) {
        SWTRACE_TASK_ENTER(BATCH_JOB);
        rebuild_index();
        SWTRACE_TASK_LEAVE();
    }
    resume(id);
}
