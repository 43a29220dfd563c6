/* Records failures. Only the command prints them. */
#ifndef DRS_BASE_ERROR_H
#define DRS_BASE_ERROR_H

#include "drsolve/status.h"

#define DRS_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

void drs_error_set(drs_error *err, const char *format, ...) DRS_PRINTF(2);

/* Sets the message and yields `status`. A macro, so that static analysis sees the value. */
#define DRS_FAIL(err, status, ...) (drs_error_set(err, __VA_ARGS__), (status))

#endif
