/*
 * One lane and its drain (loader/lanes/ring.c and consume.c), for kernel_lane.pml and direct_lane.pml, which
 * add the writers. Each statement or d_step touches shared memory once, as the code does.
 *
 * A section is a row of cells. A thread hook fills one. Any other hook fills one or all the rest,
 * with its author and its place in the lane's order, so the drain can tell what it should have got.
 * The environment gives the MODE, the SHAPES, and a MISTAKE that the verifier must find, or 0.
 */
#ifndef WRITERS
#define WRITERS 2 /* in the middle of a hook at one time */
#endif
#ifndef HOOKS
#define HOOKS 3 /* from all of them; at most 7 */
#endif
#define COUNT 2
#define SIZE 5
#define LAP (SIZE + 1)
#define NO_LIMIT 255

#define HEAD(section, offset) ((section) * 8 + (offset))
#define SECTION(head) ((head) / 8)
#define OFFSET(head) ((head) % 8)
#define SLOT(section) slots[(section) % COUNT]
#define HASH(thread) ((thread) * 64)
#define CELL(number, thread) ((number) * 4 + (thread)) /* number 0 is a thread hook */
#define NUMBER(cell) ((cell) / 4)
#define THREAD(cell) ((cell) % 4)

/* Each of these is a number for MISTAKE. The writers' files add more. */
#define HEAD_BEFORE_COMMITTED 1
#define IGNORE_COMMITTED 2
#define EARLY_RELEASE 3
#define NO_SECOND_LOOK 4
#define COPY_PAST_FAILURE 5
#define IGNORE_LIMIT 6
#define OWNER_WITHOUT_HEAD 7
#define FORGET_LOSS 8
#define WAIT_FOR_ROOM 9

/* The verifier prints the failed expression, and with it the name of the fault. */
hidden byte torn, misattributed, repeated_or_skipped, hole, uncounted;
hidden byte loss_marked_early, waits;
#define require(condition, fault) assert(fault || (condition))

#define NORM 0
#define CONT 1
#define WRAP 2
#define SHORT 0 /* two threads share a section */
#define LONG 1  /* each hook takes a section, so the third laps the ring */
#define MIXED 2
hidden byte mode, shapes, mistake;
mtype = { TORN, MISATTRIBUTED, EARLY };

typedef Slot { byte committed, used, lost_before, data[SIZE] };
Slot slots[COUNT];
byte head, owner, lost, limit;

/* What only the checks know. */
byte begun, placed, excused; /* the last: hooks of killed writers, and those left to the trap */
byte lengths[HOOKS + 1];
byte lost_at_opening[COUNT];
bool busy[WRITERS];
byte writing;

/* A writer that takes the thread of one that is under way is its interrupt or signal handler. */
inline begin_hook() {
    atomic {
        begun < HOOKS && (_pid == 1 || busy[(_pid + WRITERS - 2) % WRITERS]);
        if :: thread = 1 :: begun && shapes != LONG -> thread = 2 fi;
        if :: shapes != LONG -> length = 1 :: shapes != SHORT -> length = SIZE - 1 fi;
        begun++; writing++; busy[_pid - 1] = true
    }
}

inline end_hook() {
    writing--; busy[_pid - 1] = false;
    thread = 0; length = 0
}

/* At the instant when the head moves past a hook. */
inline note_placed() {
    placed++;
    lengths[placed] = length;
    if :: !OFFSET(seen) -> lost_at_opening[SECTION(seen) % COUNT] = lost :: else fi
}

#define OWNER(head) ((mistake == OWNER_WITHOUT_HEAD -> 0 : (head)) + HASH(thread))
#define NO_ROOM (SECTION(seen) >= limit && mistake != IGNORE_LIMIT)

inline count_loss() {
    mistake != WAIT_FOR_ROOM || SECTION(seen) < limit;
    lost = lost + (mistake != FORGET_LOSS)
}

#define CLOSED (SECTION(seen) != section)
#define LAPPED(head) (mode == WRAP && SECTION(head) - section >= COUNT)
#define DATA(at) SLOT(section).data[at]

/* Sets `fault`, or `first` and `last` to the numbers of the hooks from the cursor on. */
inline inspect() {
    if
    :: !size || !DATA(0) || NUMBER(DATA(0)) -> fault = TORN
    :: else -> fault = (SLOT(section).lost_before > lost_at_opening[section % COUNT] -> EARLY : 0)
    fi;
    do
    :: fault || at >= size -> break
    :: else ->
        number = NUMBER(DATA(at));
        if
        :: DATA(at) && !number -> author = THREAD(DATA(at)); at++
        :: number && number <= placed && at + lengths[number] <= size &&
           (!last || number == last + 1) &&
           DATA(at + lengths[number] / 2) == DATA(at) &&
           DATA(at + lengths[number] - 1) == DATA(at) ->
            fault = (THREAD(DATA(at)) == author -> 0 : MISATTRIBUTED);
            if
            :: at >= OFFSET(cursor) -> first = (first -> first : number); last = number
            :: else
            fi;
            at = at + lengths[number]
        :: else -> fault = TORN
        fi
    od;
    at = 0; author = 0; number = 0; size = 0
}

/* Sets `next` if the section is ready. */
inline measure() {
    if
    :: (CLOSED || OFFSET(seen)) && !LAPPED(seen) &&
       (!COUNTED || mistake == IGNORE_COMMITTED ||
        committed == section / COUNT * LAP + (CLOSED -> LAP : OFFSET(seen))) ->
        next = (CLOSED -> HEAD(section + 1, 0) : seen);
        if :: mistake == EARLY_RELEASE -> limit = SECTION(next) + COUNT :: else fi
    :: else
    fi;
    committed = 0; seen = 0
}

/*
 * All but the second look at the head. RING_WAIT only repeats the loads, as a later drain would.
 * The slot is read in one step: if that is right at every instant, so is a copy that takes time.
 */
inline ring_copy() {
#if COUNTED
    if
    :: d_step { mistake != HEAD_BEFORE_COMMITTED -> committed = SLOT(section).committed };
       d_step { seen = head; measure() }
    :: d_step { mistake == HEAD_BEFORE_COMMITTED -> seen = head };
       d_step { committed = SLOT(section).committed; measure() }
    fi;
#else
    d_step { seen = head; measure() };
#endif
    d_step {
        if
        :: next -> size = (OFFSET(next) -> OFFSET(next) : SLOT(section).used); inspect()
        :: else
        fi
    }
}

inline accept() {
    require(fault != TORN, torn);
    require(fault != MISATTRIBUTED, misattributed);
    require(fault != EARLY, loss_marked_early)
}

inline forget() {
    next = 0; fault = 0; first = 0; last = 0
}

#define QUIET (begun == HOOKS && !writing)

/* pump_lane() and ring_consume(), for ever. `final` says that the writers were done before. */
inline pump_lane() {
    do
    :: ring_copy();
       d_step {
           if
           :: next > cursor ->
               accept();
               require(!first || first == kept + 1, repeated_or_skipped);
               kept = (first -> last : kept);
               cursor = next; section = SECTION(cursor);
               if :: mode == CONT -> limit = section + COUNT :: else fi
           :: else -> require(!final || kept + lost + excused == begun, uncounted)
           fi;
           forget(); final = QUIET
       }
    od
}

/* `kept` is the number that the next older section must reach. */
inline pump_ring_window() {
    do
    :: d_step {
           !section || copies == COUNT;
           require(!final || (copies || !placed) && placed + lost + excused == begun, uncounted);
           section = SECTION(head) + (OFFSET(head) != 0); kept = placed; copies = 0; final = QUIET
       }
    :: d_step { section && copies < COUNT -> section-- };
       ring_copy();
       d_step {
           if
           :: next && (!LAPPED(head) || mistake == NO_SECOND_LOOK) ->
               accept();
               require(last == kept || !copies && last > kept, hole);
               kept = first - 1; copies++
           :: else -> section = (mistake == COPY_PAST_FAILURE -> section : 0)
           fi;
           forget()
       }
    od
}

proctype drain() {
    byte cursor, section, seen, committed, size, next, at, author, number, first, last, fault;
    byte kept, copies;
    bool final;
    if
    :: mode == WRAP -> pump_ring_window()
    :: else -> pump_lane()
    fi
}

init {
    atomic {
        c_code {
            mode = atoi(getenv("MODE"));
            shapes = atoi(getenv("SHAPES"));
            mistake = atoi(getenv("MISTAKE"));
        };
        limit = (mode == WRAP -> NO_LIMIT : COUNT);
        for (writing : 1 .. WRITERS) { run writer() };
        writing = 0;
        run drain()
    }
}

/* Whatever the others do or fail to do, a writer can take its next step. */
#define FREE(i) (i >= WRITERS || !busy[i % WRITERS] || enabled(i + 1))
never {
    do :: require(FREE(0) && FREE(1) && FREE(2), waits) od
}
