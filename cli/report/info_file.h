#ifndef CLI_REPORT_INFO_FILE_H
#define CLI_REPORT_INFO_FILE_H

/* `swtrace info FILE`. `format` is the value of --format, or NULL. Returns the exit status. */
int info_file(const char *path, const char *format);

#endif
