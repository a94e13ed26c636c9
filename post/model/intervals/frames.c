/*
 * A function that is left by longjmp or an exception writes no exit. If its caller then goes on
 * calling, only the machine's stack tells the new calls from recursion; see nrm2_frame().
 */
#include "post/model/intervals/model.h"

#define MOST_SKIPPED 64  /* intervals in a row without a position on the machine's stack */
#define OTHER_STACK 4096 /* bytes above the outermost function */

/* Whether a function that began at `old` must be over when one begins at `new`, no deeper. */
static bool is_over(uint64_t old, uint64_t new, bool same_function)
{
    if (!nrm2_frame_copy(new) || nrm2_frame_return(old) != nrm2_frame_return(new))
        return true;
    /* An inlined function shares its host's frame, but no copy can be entered inside itself. */
    return same_function &&
           (frame_rise(old, new) > 0 || nrm2_frame_copy(old) == nrm2_frame_copy(new));
}

const struct interval *frames_left(const struct thread_stack *thread, uint64_t position,
                                   uint64_t key)
{
    const struct interval *lowest = NULL;
    int32_t rise = 0;
    unsigned skipped = 0;
    for (const struct interval *frame = thread->top; frame > thread->frames; frame--) {
        if (!frame->position) {
            if (++skipped == MOST_SKIPPED)
                break;
            continue;
        }
        skipped = 0;
        rise = frame_rise(frame->position, position);
        if (rise < 0)
            break;
        if (is_over(frame->position, position, frame->key == key))
            lowest = frame;
    }
    /* A signal handler or a coroutine with a stack of its own says nothing about this stack. */
    return rise > OTHER_STACK ? NULL : lowest;
}
