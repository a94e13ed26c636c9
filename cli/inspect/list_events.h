#ifndef CLI_INSPECT_LIST_EVENTS_H
#define CLI_INSPECT_LIST_EVENTS_H

/* `swtrace list` without an operand. Returns the exit status. */
int list_events(void);

#endif
