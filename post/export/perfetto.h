/* Inside the writer of Perfetto's format. perfetto_kernel.c has the scheduler and the samples. */
#pragma once

#include "names/keymap.h"
#include "post/export/perfetto_fields.h"
#include "post/export/protobuf.h"
#include "post/export/writer.h"
#include "post/model/tick_tree.h"

struct perfetto {
    struct timeline_writer writer; /* first, so that a pointer to it is one to this structure */
    struct output *out;
    uint64_t clock; /* the time from which the next packet counts */
    bool failed;
    struct keymap interned; /* by the field and the entry's ID */
    struct tick_tree stacks;
    struct proto proto;
};

static inline struct perfetto *perfetto_of(struct timeline_writer *writer)
{
    return (struct perfetto *)writer;
}

/* A packet is built in `proto` after one of the first two calls, and ended by the third. */
struct proto *packet_open(struct perfetto *perfetto);
struct proto *packet_open_at(struct perfetto *perfetto, uint64_t time);
void packet_write(struct perfetto *perfetto);

/* Opens a packet and in it an entry of an interned table. */
struct proto *packet_open_entry(struct perfetto *perfetto, unsigned table, uint64_t id);
void packet_write_text(struct perfetto *perfetto, unsigned table, uint64_t id, const char *text);

void perfetto_dispatch(struct timeline_writer *writer, uint32_t cpu, uint64_t time,
                       struct runner leaves, uint32_t task_state, struct runner enters);
void perfetto_wake(struct timeline_writer *writer, uint32_t cpu, uint64_t time, uint32_t waker,
                   struct runner woken);
void perfetto_tick(struct timeline_writer *writer, struct translator *translator,
                   const struct nrm2_hook *hook);
