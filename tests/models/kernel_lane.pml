/*
 * The writers of a kernel lane: lane_claim() and lane_commit() in bpf/common.h, and attempt() in
 * bpf/lane.bpf.c. They interleave freely, which covers interrupts, NMIs and preemption.
 */
#define COUNTED 1
#include "lane.pml"

#define STORE_FOR_SWAP 10
#define OPEN_UNFINISHED_SLOT 11
#define COMMIT_BEFORE_FILL 12
#define USED_AFTER_COMMIT 13
#define LOST_AFTER_SWAP 14

#define TRIES 2
#define MINE SLOT(SECTION(seen))
#define SWAPS (head == seen || mistake == STORE_FOR_SWAP)

#define OPENS (!OFFSET(seen))
#define FULL (!OPENS && OFFSET(seen) + total > SIZE)
#define UNFINISHED \
    (MINE.committed != SECTION(seen) / COUNT * LAP && mistake != OPEN_UNFINISHED_SLOT)

inline commit(amount) {
    MINE.committed = MINE.committed + amount
}

/* These two end the step that they are in. */
inline finish() {
    end_hook(); try = 0; seen = 0; total = 0; goto idle
}

inline miss() {
    seen = 0; total = 0; lost_before = 0; try++;
    if :: try < TRIES -> goto again :: else -> goto lose fi
}

proctype writer() {
    byte thread, length, try, seen, total, lost_before, number;

idle:
    atomic { begin_hook(); seen = head; goto choose };
again:
    seen = head;
choose:
    atomic {
        total = length + (OPENS || owner != OWNER(seen));
        if
        :: OPENS && NO_ROOM -> goto refused
        :: FULL -> goto close
        :: !OPENS && !FULL -> goto swap
        :: else
        fi
    };
    if :: UNFINISHED -> goto refused :: else fi;
    lost_before = lost;
swap:
    atomic {
        if
        :: SWAPS -> head = seen + total; note_placed(); number = placed; try = 0
        :: else -> miss()
        fi
    };
    d_step {
        owner = OWNER(seen + total);
        if :: mistake == COMMIT_BEFORE_FILL -> commit(total) :: else fi
    };
    /* Half of the stores, and then the rest. */
    d_step {
        if
        :: OPENS -> MINE.lost_before = (mistake == LOST_AFTER_SWAP -> lost : lost_before)
        :: else
        fi;
        MINE.data[OFFSET(seen)] = CELL((total > length -> 0 : number), thread);
        lost_before = 0
    };
    d_step {
        for (try : 1 .. total - 1) { MINE.data[OFFSET(seen) + try] = CELL(number, thread) };
        try = 0; number = 0
    };
    atomic { if :: mistake != COMMIT_BEFORE_FILL -> commit(total) :: else fi; finish() };

close:
    atomic { if :: SWAPS -> head = HEAD(SECTION(seen) + 1, 0); total = 0 :: else -> miss() fi };
    atomic {
        if
        :: mistake == USED_AFTER_COMMIT -> commit(LAP - OFFSET(seen))
        :: else -> MINE.used = OFFSET(seen)
        fi
    };
    atomic {
        if
        :: mistake == USED_AFTER_COMMIT -> MINE.used = OFFSET(seen)
        :: else -> commit(LAP - OFFSET(seen))
        fi;
        miss()
    };

refused:
    atomic { if :: head == seen -> try = 0 :: else -> miss() fi };
lose:
    atomic { count_loss(); finish() }
}
