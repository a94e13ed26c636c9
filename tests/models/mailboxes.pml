/*
 * The letters of bpf/shared.h: post() and post_to() in api/marker/shared.c, and letters_collect() in
 * loader/rootless/mailboxes.c. Accesses share a step only where their order does not matter.
 *
 * A letter is two words, its thread and its time. The clock ticks whenever a writer reads it, so a
 * time also names a letter. The environment gives a MISTAKE that the verifier must find, or 0.
 */
#define THREADS 2
#define LETTERS 3 /* from all of them */
#define BOXES 2
#define ROOM (2 - box) /* letters; the second box is smaller, so that one can be lost */

#define STORE_FOR_SWAP 1
#define HEAD_BEFORE_LETTER 2
#define IGNORE_TAIL 3
#define FORGET_LOSS 4
#define LATE_CUTOFF 5
#define FREE_ANY_BOX 6
#define FREE_NO_BOX 7

hidden byte mistake;
/* The verifier prints the failed expression, and with it the name of the fault. */
hidden byte torn, disordered, uncounted, stuck;
#define require(condition, fault) assert(fault || (condition))

typedef Box { byte holder, head, tail, threads[2], times[2] };
Box boxes[BOXES];
byte clock, lost;
bool dead[THREADS + 1];

/* What only the checks know. */
byte authors[LETTERS + 1]; /* by time, until the letter is delivered, lost or its writer killed */
byte writing, settled;

#define BOX boxes[box]

/* The first writer, while it holds a box, may be killed in place of any step. */
#define STEP(action)                                              \
    if                                                            \
    :: atomic { action }                                          \
    :: atomic { _pid == 1 -> goto killed }            \
    fi

inline settle() {
    authors[time] = 0; settled++
}

proctype writer() {
    byte time, box, at, tries, last_box;
    bool posted;
idle:
    atomic {
        clock < LETTERS -> clock++; time = clock; authors[time] = _pid; writing++;
        box = last_box
    };
try:
    if
    :: atomic { BOX.holder -> goto next }
    :: atomic { !BOX.holder && mistake != STORE_FOR_SWAP -> BOX.holder = _pid }
    :: !BOX.holder && mistake == STORE_FOR_SWAP -> BOX.holder = _pid
    fi;
    STEP(at = BOX.head;
         if :: at - BOX.tail >= ROOM && mistake != IGNORE_TAIL -> goto let_go :: else fi;
         BOX.threads[at % ROOM] = _pid;
         if :: mistake == HEAD_BEFORE_LETTER -> BOX.head = at + 1 :: else fi);
    STEP(BOX.times[at % ROOM] = time);
    STEP(BOX.head = at + 1; posted = true);
let_go:
    STEP(BOX.holder = 0; at = 0; goto next);
next:
    atomic {
        last_box = (posted -> box : last_box); tries++; box = (box + 1) % BOXES;
        if
        :: !posted && tries < BOXES -> goto try
        :: !posted && tries == BOXES -> lost = lost + (mistake != FORGET_LOSS); authors[time] = 0
        :: posted
        fi;
        writing--; time = 0; box = 0; tries = 0; posted = false; goto idle
    };
killed:
    atomic {
        if :: !posted -> settle() :: else fi;
        dead[_pid] = true; writing--; time = 0; box = 0; at = 0; tries = 0; posted = false
    }
}

proctype drain() {
    byte cutoff, box, head, at, time, earlier;
    bool taken[LETTERS + 1], final;
    do
    :: d_step { final = clock == LETTERS && !writing; cutoff = clock };
       do
       :: box < BOXES ->
           d_step {
               head = BOX.head; at = BOX.tail;
               cutoff = (mistake == LATE_CUTOFF -> clock : cutoff)
           };
           /* In one step: if the copy is right at every instant, so is one that takes time. */
           d_step {
               do
               :: at != head && BOX.times[at % ROOM] <= cutoff ->
                   time = BOX.times[at % ROOM];
                   require(time && !taken[time] && authors[time] == BOX.threads[at % ROOM], torn);
                   taken[time] = true; BOX.times[at % ROOM] = 0; BOX.threads[at % ROOM] = 0; at++
               :: else -> break
               od;
               BOX.tail = at; head = 0; at = 0; time = 0;
               if
               :: mistake == FREE_ANY_BOX || dead[BOX.holder] && mistake != FREE_NO_BOX ->
                   BOX.holder = 0
               :: else
               fi;
               require(!final || !BOX.holder, stuck);
               box++
           }
       :: atomic { box == BOXES -> box = 0 }; break
       od;
       /* Sorts and delivers. No earlier letter of the same thread may be left behind. */
       atomic {
           for (time : 1 .. LETTERS) {
               for (earlier : 1 .. time - 1) {
                   require(!taken[time] || authors[earlier] != authors[time], disordered)
               };
               if :: taken[time] -> settle(); taken[time] = false :: else fi
           };
           require(!final || settled + lost == LETTERS, uncounted);
           time = 0; earlier = 0; cutoff = 0; final = false
       }
    od
}

init {
    atomic {
        c_code { mistake = atoi(getenv("MISTAKE")); };
        for (writing : 1 .. THREADS) { run writer() };
        writing = 0;
        run drain()
    }
}
