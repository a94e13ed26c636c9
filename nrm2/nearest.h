/* Picks the valid names that are nearest to one that a user got wrong. */
#pragma once

#define NEAREST_NAMES 3
#define NEAREST_LENGTH 96

/* Set `wrong` and zero the rest, then offer every valid name. */
struct nearest {
    const char *wrong;
    unsigned count, distances[NEAREST_NAMES];
    char names[NEAREST_NAMES][NEAREST_LENGTH];
    char text[NEAREST_NAMES * (NEAREST_LENGTH + 4)];
};

void nearest_offer(struct nearest *nearest, const char *name);

/* Such as "openat, openat2 or open"; empty when nothing was offered. */
const char *nearest_names(struct nearest *nearest);
