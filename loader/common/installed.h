/* The files that are installed with swtrace, in the folder of its libraries. */
#pragma once

/*
 * Fills `path`, of PATH_MAX, and returns it: the file beside this program or libperfutil, else the
 * one in the folder chosen at build time.
 */
char *installed_path(const char *name, char *path);
