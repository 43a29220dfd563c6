/* One of the files behind a scratch range. */
#ifndef DRS_STORE_SCRATCH_FILE_H
#define DRS_STORE_SCRATCH_FILE_H

#include "store/scratch.h"

typedef struct {
    char *folder; /* NULL if the file is not open */
    int descriptor;
    bool direct; /* bypasses the page cache */
} drs_scratch_file;

drs_status drs_scratch_file_open(const char *folder, int64_t bytes, bool is_aligned, drs_scratch_file *out,
                                 drs_error *err);
void drs_scratch_file_close(drs_scratch_file *file);

#endif
