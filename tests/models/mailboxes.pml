/*
 * The messages of bpf/shared.h: post() and post_to() in api/marker/shared.c, and mailboxes_collect() in
 * loader/rootless/mailboxes.c. Accesses share a step only where their order does not matter.
 *
 * A message is two words, its thread and its time. The clock ticks whenever a writer reads it, so a
 * time also names a message. The environment gives a MISTAKE that the verifier must find, or 0.
 */
#define THREADS 2
#define MESSAGES 3 /* from all of them */
#define MAILBOXES 2
#define ROOM (2 - mailbox) /* messages; the second mailbox is smaller, so that one can be lost */

#define STORE_FOR_SWAP 1
#define HEAD_BEFORE_MESSAGE 2
#define IGNORE_TAIL 3
#define FORGET_LOSS 4
#define LATE_CUTOFF 5
#define FREE_ANY_MAILBOX 6
#define FREE_NO_MAILBOX 7

hidden byte mistake;
/* The verifier prints the failed expression, and with it the name of the fault. */
hidden byte torn, disordered, uncounted, stuck;
#define require(condition, fault) assert(fault || (condition))

typedef Mailbox { byte holder, head, tail, threads[2], times[2] };
Mailbox mailboxes[MAILBOXES];
byte clock, lost;
bool dead[THREADS + 1];

/* What only the checks know. */
byte authors[MESSAGES + 1]; /* by time, until the message is delivered, lost or its writer killed */
byte writing, settled;

#define MAILBOX mailboxes[mailbox]

/* The first writer, while it holds a mailbox, may be killed in place of any step. */
#define STEP(action)                                              \
    if                                                            \
    :: atomic { action }                                          \
    :: atomic { _pid == 1 -> goto killed }            \
    fi

inline settle() {
    authors[time] = 0; settled++
}

proctype writer() {
    byte time, mailbox, at, tries, last_mailbox;
    bool posted;
idle:
    atomic {
        clock < MESSAGES -> clock++; time = clock; authors[time] = _pid; writing++;
        mailbox = last_mailbox
    };
try:
    if
    :: atomic { MAILBOX.holder -> goto next }
    :: atomic { !MAILBOX.holder && mistake != STORE_FOR_SWAP -> MAILBOX.holder = _pid }
    :: !MAILBOX.holder && mistake == STORE_FOR_SWAP -> MAILBOX.holder = _pid
    fi;
    STEP(at = MAILBOX.head;
         if :: at - MAILBOX.tail >= ROOM && mistake != IGNORE_TAIL -> goto let_go :: else fi;
         MAILBOX.threads[at % ROOM] = _pid;
         if :: mistake == HEAD_BEFORE_MESSAGE -> MAILBOX.head = at + 1 :: else fi);
    STEP(MAILBOX.times[at % ROOM] = time);
    STEP(MAILBOX.head = at + 1; posted = true);
let_go:
    STEP(MAILBOX.holder = 0; at = 0; goto next);
next:
    atomic {
        last_mailbox = (posted -> mailbox : last_mailbox); tries++; mailbox = (mailbox + 1) % MAILBOXES;
        if
        :: !posted && tries < MAILBOXES -> goto try
        :: !posted && tries == MAILBOXES -> lost = lost + (mistake != FORGET_LOSS); authors[time] = 0
        :: posted
        fi;
        writing--; time = 0; mailbox = 0; tries = 0; posted = false; goto idle
    };
killed:
    atomic {
        if :: !posted -> settle() :: else fi;
        dead[_pid] = true; writing--; time = 0; mailbox = 0; at = 0; tries = 0; posted = false
    }
}

proctype drain() {
    byte cutoff, mailbox, head, at, time, earlier;
    bool taken[MESSAGES + 1], final;
    do
    :: d_step { final = clock == MESSAGES && !writing; cutoff = clock };
       do
       :: mailbox < MAILBOXES ->
           d_step {
               head = MAILBOX.head; at = MAILBOX.tail;
               cutoff = (mistake == LATE_CUTOFF -> clock : cutoff)
           };
           /* In one step: if the copy is right at every instant, so is one that takes time. */
           d_step {
               do
               :: at != head && MAILBOX.times[at % ROOM] <= cutoff ->
                   time = MAILBOX.times[at % ROOM];
                   require(time && !taken[time] && authors[time] == MAILBOX.threads[at % ROOM], torn);
                   taken[time] = true; MAILBOX.times[at % ROOM] = 0; MAILBOX.threads[at % ROOM] = 0; at++
               :: else -> break
               od;
               MAILBOX.tail = at; head = 0; at = 0; time = 0;
               if
               :: mistake == FREE_ANY_MAILBOX || dead[MAILBOX.holder] && mistake != FREE_NO_MAILBOX ->
                   MAILBOX.holder = 0
               :: else
               fi;
               require(!final || !MAILBOX.holder, stuck);
               mailbox++
           }
       :: atomic { mailbox == MAILBOXES -> mailbox = 0 }; break
       od;
       /* Sorts and delivers. No earlier message of the same thread may be left behind. */
       atomic {
           for (time : 1 .. MESSAGES) {
               for (earlier : 1 .. time - 1) {
                   require(!taken[time] || authors[earlier] != authors[time], disordered)
               };
               if :: taken[time] -> settle(); taken[time] = false :: else fi
           };
           require(!final || settled + lost == MESSAGES, uncounted);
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
