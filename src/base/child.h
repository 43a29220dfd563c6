/* Child processes. */
#ifndef DRS_BASE_CHILD_H
#define DRS_BASE_CHILD_H

#include <stdbool.h>

/* Runs a program from PATH, with no shell, and waits for it. `output` gets all that it printed, or why it could not be
 * started, in a block to free(). Returns whether it exited with status 0. Thread-safe. */
bool drs_child_run(const char *const *arguments, char **output);

#endif
