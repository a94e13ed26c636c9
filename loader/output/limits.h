/*
 * Shares out a file of limited size. Its end always has room. The log of tasks and mappings comes
 * next, then an estimate for the names, and hooks get the rest. All amounts are bytes as stored,
 * with their headers. A section's plain size is tested against them, so it fits however well it
 * compresses.
 */
#pragma once

#include "loader/output/internal.h"

static inline const struct facility_limits *limits_of(const struct writer *writer)
{
    return &writer->state->settings.limits;
}

static inline bool limits_apply(const struct writer *writer)
{
    return limits_of(writer)->size || limits_of(writer)->sections;
}

/* Each is huge without a size limit. The first two are for when only the file's end is left. */
uint64_t limits_room_for_totals(const struct writer *writer);
uint64_t limits_room_before_totals(const struct writer *writer);
uint64_t limits_room_for_names(const struct writer *writer);
uint64_t limits_room_for_mte(const struct writer *writer);
uint64_t limits_room_for_hooks(const struct writer *writer);

/* Bytes of hooks, uncompressed and without headers, that the limit on sections still allows. */
uint64_t limits_room_in_sections(const struct writer *writer);

/* Bytes of the MTE log that the file lacks. */
uint64_t limits_unsaved_mte(const struct writer *writer);

/* Whether the lanes hold more than the file can take, unless it is compressed. */
bool limits_are_near(const struct writer *writer, const struct facility *facility);

/* A prefix of a checked section, which ends before a hook that can start another section. */
struct piece {
    uint32_t size, hooks, bookkeeping, application;
    uint64_t newest;
    uint64_t ids; /* of the thread at the piece's end */
};

/* The longest piece of at most `most` bytes. Empty if only bookkeeping would fit. */
struct piece limits_cut(const uint64_t *hooks, uint32_t size, uint64_t most);

/* Takes the largest module's block out of NRM2_BOOK_NAMES hooks. */
void limits_drop_module(struct records *names);
