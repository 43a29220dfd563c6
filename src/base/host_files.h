/* Folders and whole files. */
#ifndef DRS_BASE_HOST_FILES_H
#define DRS_BASE_HOST_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Like mkdir -p. Sets errno on failure. */
bool drs_make_folders(const char *path, mode_t mode);

bool drs_is_link(const char *path);
/* The path that this one leads to while its last part is a symbolic link. That need not exist. Release with free(). */
char *drs_follow_links(const char *path);

/* The contents, followed by a NUL that `bytes` does not count, in a block to free(). On failure NULL, with errno set.
 * `bytes` may be NULL. */
char *drs_read_file(const char *path, size_t *bytes);
char *drs_read_descriptor(int descriptor, size_t *bytes);
/* For a file that a user names, which may be endless. A longer one fails with EFBIG. */
char *drs_read_file_up_to(const char *path, size_t most_bytes, size_t *bytes);

/* Creates or replaces the file, in place. Sets errno on failure. */
bool drs_write_file(const char *path, const void *data, size_t bytes);

#endif
