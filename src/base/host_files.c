#include "base/host_files.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool make_folder(const char *path, mode_t mode)
{
    struct stat found;
    if (mkdir(path, mode) == 0)
        return true;
    const int reason = errno;
    if (stat(path, &found) != 0) {
        errno = reason;
        return false;
    }
    errno = ENOTDIR;
    return S_ISDIR(found.st_mode);
}

bool drs_make_folders(const char *path, mode_t mode)
{
    char *prefix = drs_format("%s", path);
    bool made = true;
    for (char *slash = strchr(prefix + (*prefix == '/'), '/'); slash && made; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        made = make_folder(prefix, mode);
        *slash = '/';
    }
    free(prefix);
    return made && make_folder(path, mode);
}

char *drs_read_descriptor(int descriptor, size_t *bytes)
{
    enum {
        BLOCK_BYTES = 4096
    };
    char *text = NULL;
    size_t size = 0, blocks = 0;
    for (;;) {
        if (size == blocks * BLOCK_BYTES)
            text = drs_grow(text, blocks++, BLOCK_BYTES);
        const ssize_t count = read(descriptor, text + size, blocks * BLOCK_BYTES - size);
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR) {
            free(text);
            return NULL;
        }
        size += count > 0 ? (size_t)count : 0;
    }
    text[size] = '\0';
    if (bytes)
        *bytes = size;
    return text;
}

char *drs_read_file(const char *path, size_t *bytes)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    char *text = drs_read_descriptor(descriptor, bytes);
    close(descriptor);
    return text;
}

bool drs_write_file(const char *path, const void *data, size_t bytes)
{
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    const bool written = fwrite(data, 1, bytes, file) == bytes;
    return fclose(file) == 0 && written;
}
