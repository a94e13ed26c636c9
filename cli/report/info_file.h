#pragma once

/* `swtrace info FILE`. `format` is the value of --format, or NULL. Returns the exit status. */
int info_file(const char *path, const char *format);
