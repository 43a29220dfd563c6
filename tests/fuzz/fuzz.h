/* What the fuzz targets share. Each fuzz_NAME.c is one target, and corpus/NAME holds its seeds and its findings. */
#ifndef DRS_TESTS_FUZZ_H
#define DRS_TESTS_FUZZ_H

#include "base/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* Release with free(). It ends at the first NUL, since files that hold one never reach a parser. */
static inline char *fuzz_text(const uint8_t *data, size_t bytes)
{
    return drs_format("%.*s", (int)bytes, (const char *)data);
}

/* Loads a problem, and checks that it is either sound or refused with a message. */
void fuzz_problem(const char *path, const char *text, const char *override);

#endif
