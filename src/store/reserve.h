/* Claims disk space before it is needed. */
#ifndef DRS_STORE_RESERVE_H
#define DRS_STORE_RESERVE_H

#include <stdbool.h>
#include <stdint.h>

/* Lengthens the file, so that writing those bytes later cannot run out of space. Sets errno on failure. */
bool drs_file_reserve(int fd, int64_t more_bytes);

#endif
