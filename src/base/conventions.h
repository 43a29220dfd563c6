/* The settings of a thread that decide how numbers are read, written and computed. A program that embeds the library
 * may have others: decimal commas, denormals flushed to zero, traps on a NaN. */
#ifndef DRS_BASE_CONVENTIONS_H
#define DRS_BASE_CONVENTIONS_H

#include <fenv.h>
#include <locale.h>

typedef struct {
    locale_t locale;
    fenv_t arithmetic;
} drs_conventions;

/* Gives this thread the C locale and the default arithmetic, and returns what it had. Threads that it then starts
 * inherit the arithmetic, but not the locale. */
drs_conventions drs_conventions_begin(void);
void drs_conventions_end(const drs_conventions *before);

#endif
