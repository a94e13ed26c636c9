/*
 * What the classic calls keep in the process: the settings for the next TraceInit(), and the thread
 * that drains. Everything else is in the facility, which other processes may change between calls.
 */
#pragma once

#include "loader/facility/facility.h"

/* Turns a loader status into a classic return code, and keeps the message for RcToString(). */
int classic_code(int result);

/* The codes that a classic call's `major` stands for. */
int classic_majors(int major, struct nrm2_majors *majors);

/* Takes the session's lock, and returns the settings. */
struct facility_settings *session_begin(void);
/* Returns classic_code(result). */
int session_end(int result);

/* These need the lock. */
int session_open(struct facility **facility);
int session_status(struct facility_status *status);
int session_create(const struct facility_settings *settings);
int session_free(void);
int session_ensure_drain(void);
