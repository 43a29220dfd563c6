#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void drs_error_set(drs_error *err, const char *format, ...)
{
    drs_error composed; /* the arguments may point into the old message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(composed.message, sizeof composed.message, format, arguments);
    va_end(arguments);
    *err = composed;
}
