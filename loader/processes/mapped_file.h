/*
 * Finds the very file behind a mapping. A path is no proof of that: the file there may have been
 * replaced or overwritten, or belong to another mount namespace.
 */
#pragma once

#include "loader/facility/state.h"
#include "loader/processes/binaries.h"

/* Returns an O_PATH descriptor, also of a deleted file, or -1 if it is out of reach or changed. */
int mapped_file_locate(struct facility *facility, const struct executable *mapping);

/* The number of the inode that uprobes on this file belong to, through whichever mount. */
struct file_number mapped_file_real_number(struct facility *facility, int located);

/*
 * A new O_PATH descriptor of that inode: of the file in its layer, if it is on overlayfs and the
 * layer can be reached, else of the file itself. `mapping` gives its process and path.
 */
int mapped_file_real(struct facility *facility, int located, const struct executable *mapping);
