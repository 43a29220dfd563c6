/* What the command prints: messages, and progress as one line on a terminal or a line now and then in a log. */
#ifndef DRS_CLI_CONSOLE_H
#define DRS_CLI_CONSOLE_H

#include "drsolve/drsolve.h"

#include <stdbool.h>

typedef struct {
    bool quiet, is_terminal;
    bool shows_progress; /* the cursor is at the end of an unfinished line */
    double next_progress_s, interval_s;
} drs_console;

drs_console drs_console_open(bool quiet);

/* A drs_listener, whose context is the console. */
void drs_console_message(void *console, drs_message_kind kind, const char *text);
void drs_console_progress(drs_console *console, const drs_progress *progress);
void drs_console_end(drs_console *console, drs_status status, const drs_error *err);

#endif
