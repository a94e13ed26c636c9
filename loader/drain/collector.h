/*
 * The first step of a round. It gathers the news of tasks, mappings and sites from all sources,
 * puts them in the order of their times, and hands them to the code map and the MTE log. All of
 * these need the facility's lock.
 */
#pragma once

#include "loader/lanes/ring.h"
#include "loader/processes/code_map.h"

struct collector;
struct probes;

/* The log must have been replayed into `code`. The caller keeps `code` and `probes`. */
struct collector *collector_new(struct facility *facility, struct probes *probes,
                                struct code_map *code);
void collector_free(struct collector *collector); /* accepts NULL, and needs no lock */

/* Starts to follow mappings, and describes the processes that are there already. */
int collector_follow_mappings(struct collector *collector);

/*
 * Takes the records up to the time `cutoff`, and adds them to `news` too. Later records wait,
 * because an earlier record may still be on its way from another CPU. Returns how many hooks it has
 * moved from mailboxes to lanes.
 */
unsigned collector_round(struct collector *collector, uint64_t cutoff, struct records *news);

/* Closes the descriptors and probes of the binaries that are no longer in use. */
void collector_expire(struct collector *collector, uint64_t now);

/* The log has been compacted to `log`. */
void collector_log_shrank(struct collector *collector, const struct records *log);
