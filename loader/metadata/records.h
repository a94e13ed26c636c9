/* A list of MTE hooks in memory. A record is the nrm2_ids() of its task, then the hook's words. */
#ifndef LOADER_METADATA_RECORDS_H
#define LOADER_METADATA_RECORDS_H

#include "nrm2/writer.h"

struct record {
    uint64_t ids, word, time, payload[];
};

/* Zero is an empty list. */
struct records {
    char *bytes;
    size_t size, room;
    uint64_t dropped; /* for want of memory */
};

static inline size_t record_size(const struct record *record)
{
    return sizeof record->ids + nrm2_word_length(record->word);
}

static inline bool record_is(const struct record *record, uint32_t major, uint32_t minor)
{
    return nrm2_word_major(record->word) == major && nrm2_word_minor(record->word) == minor;
}

/* The record after `record`, or the first for NULL. NULL at the end, or at a torn one. */
struct record *records_next(const struct records *records, const struct record *record);

#define FOR_EACH_RECORD(name, records) \
    for (struct record * (name) = NULL; ((name) = records_next(records, name));)

/* Makes room for `size` more bytes and returns it, or NULL. It does not add to `records->size`. */
void *records_reserve(struct records *records, size_t size);

void records_add(struct records *records, uint64_t ids, const struct nrm2_new_hook *hook);

/* Adds a copy of an encoded hook, under another time. */
void records_copy(struct records *records, uint64_t ids, const uint64_t *hook, uint64_t time);

/* Introduces a task. `name` may be NULL inside. */
void records_add_task(struct records *records, uint64_t ids, uint64_t time, uint32_t creator,
                      struct nrm2_bytes name);

/* By time; records of one time keep their order. */
void records_sort(struct records *records);

void records_free(struct records *records);

#endif
