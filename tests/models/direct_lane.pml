/*
 * The writers of a direct lane: APPEND() and apply_change() in api/marker/x86_64.h, and append()
 * in direct.c. ring_append() makes the same stores as the latter, in the same order.
 *
 * `running` is the writer whose restartable sequence is under way on the lane's CPU. Another can
 * enter one only by preempting it. Steps outside a sequence may come from any CPU at any time.
 */
#define COUNTED 0
#include "lane.pml"

#define NO_RESTART 10
#define HEAD_BEFORE_DATA 11
#define TRUST_OLD_HEAD 12
#define END_BEFORE_DELTA 13
#define DELTA_WHILE_OPEN 14

#define MINE SLOT(SECTION(seen))

byte running;
byte fast_end, fast_section; /* the second stands for `fast_delta` */
#define NO_SECTION 255

/* One store of a sequence. A signal, a migration or a preemption may come in its place. */
#define STEP(action)                                              \
    if                                                            \
    :: atomic { running == _pid || mistake == NO_RESTART -> action } \
    :: atomic { miss() }                                          \
    fi

/* These two end the step that they are in. */
inline finish() {
    end_hook(); seen = 0; total = 0; lost_before = 0; goto idle
}

/* The writer tries again, takes the trap, or has been killed. */
inline miss() {
    running = (running == _pid -> 0 : running);
    if :: seen = 0; total = 0; lost_before = 0; goto again :: excused++; finish() fi
}

inline fill(slot) {
    d_step {
        for (at : 0 .. total - 1) {
            slot.data[OFFSET(seen) + at] = CELL((at + length < total -> 0 : placed + 1), thread)
        };
        at = 0
    }
}

inline publish() {
    head = seen + total; note_placed(); running = 0
}

inline allow_fast_path(end, section) {
    /* One step for two stores: once the first has shut the fast path, nobody reads the second. */
    STEP(if
         :: mistake == END_BEFORE_DELTA -> fast_end = end
         :: mistake == DELTA_WHILE_OPEN -> fast_section = section
         :: else -> fast_end = 0; fast_section = section
         fi);
    STEP(fast_end = end; fast_section = section)
}

proctype writer() {
    byte thread, length, seen, total, lost_before, at;

    /* The fast path needs room for a thread hook and two cells, and stores past a shorter hook. */
idle:
    atomic {
        begin_hook();
        if
        :: length == 1 && head < fast_end ->
            require(fast_section != NO_SECTION, torn);
            running = _pid; seen = head; total = 1 + (owner != OWNER(head))
        :: goto again
        fi
    };
    STEP(fill(SLOT(fast_section)); SLOT(fast_section).data[OFFSET(seen) + total] = 0);
    STEP(owner = OWNER(seen + total));
    STEP(publish(); finish());

again:
    seen = head;
    atomic {
        total = length + (!OFFSET(seen) || owner != OWNER(seen));
        if :: !OFFSET(seen) && NO_ROOM -> goto lose :: else fi;
        lost_before = (OFFSET(seen) -> 0 : lost)
    };
    atomic {
        if :: head == seen || mistake == TRUST_OLD_HEAD -> running = _pid :: else -> miss() fi;
        if :: OFFSET(seen) + total > SIZE -> goto close :: else fi
    };
    STEP(if :: mistake == HEAD_BEFORE_DATA -> head = seen + total :: else -> fill(MINE) fi;
         if :: !OFFSET(seen) -> MINE.lost_before = lost_before :: else fi; lost_before = 0);
    allow_fast_path(HEAD(SECTION(seen), SIZE - 2), SECTION(seen));
    STEP(owner = OWNER(seen + total); if :: mistake == HEAD_BEFORE_DATA -> fill(MINE) :: else fi);
    STEP(publish(); finish());

close:
    STEP(MINE.used = OFFSET(seen));
    allow_fast_path(0, NO_SECTION);
    STEP(owner = 0);
    STEP(head = HEAD(SECTION(seen) + 1, 0); miss());

lose:
    atomic { count_loss(); finish() }
}
