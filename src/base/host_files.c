#include "base/host_files.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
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

bool drs_is_link(const char *path)
{
    struct stat found;
    return lstat(path, &found) == 0 && S_ISLNK(found.st_mode);
}

char *drs_follow_links(const char *path)
{
    const int most_links = 40; /* as in Linux */
    char *reached = drs_format("%s", path), target[PATH_MAX];
    for (int links = 0, length; links < most_links && (length = (int)readlink(reached, target, sizeof target)) > 0;
         links++) {
        const int folder = target[0] == '/' ? 0 : (int)(basename(reached) - reached);
        char *next = drs_format("%.*s%.*s", folder, reached, length, target);
        free(reached);
        reached = next;
    }
    return reached;
}

static char *give_up(char *text, int reason)
{
    free(text);
    errno = reason;
    return NULL;
}

static char *read_up_to(int descriptor, size_t most_bytes, size_t *bytes)
{
    char *text = NULL;
    size_t size = 0, capacity = 0;
    for (ssize_t count = 1; count != 0; size += count > 0 ? (size_t)count : 0) {
        if (size > most_bytes)
            return give_up(text, EFBIG);
        if (size == capacity) {
            capacity += capacity / 2 + 4096;
            char *larger = drs_try_resize(text, capacity, 1);
            if (!larger)
                return give_up(text, ENOMEM);
            text = larger;
        }
        count = read(descriptor, text + size, capacity - size);
        if (count < 0 && errno != EINTR)
            return give_up(text, errno);
    }
    text[size] = '\0';
    if (bytes)
        *bytes = size;
    return text;
}

char *drs_read_descriptor(int descriptor, size_t *bytes)
{
    return read_up_to(descriptor, SIZE_MAX, bytes);
}

char *drs_read_file_up_to(const char *path, size_t most_bytes, size_t *bytes)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    char *text = read_up_to(descriptor, most_bytes, bytes);
    close(descriptor);
    return text;
}

char *drs_read_file(const char *path, size_t *bytes)
{
    return drs_read_file_up_to(path, SIZE_MAX, bytes);
}

bool drs_write_file(const char *path, const void *data, size_t bytes)
{
    FILE *file = fopen(path, "wbe");
    if (!file)
        return false;
    const bool written = fwrite(data, 1, bytes, file) == bytes;
    return fclose(file) == 0 && written;
}
