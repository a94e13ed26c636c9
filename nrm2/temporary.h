/* Unnamed files for what does not fit in memory. Not part of libnrm2's public interface. */
#pragma once

const char *nrm2_temporary_folder(void);

/* A descriptor, or -1 with errno set. */
int nrm2_temporary_file(void);
