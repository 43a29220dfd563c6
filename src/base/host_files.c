#include "base/host_files.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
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

/* Not fork, which is slow in a large process and unsafe beside memory registered for RDMA. Returns an errno value. */
static int spawn(const char *const *arguments, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    /* In a group of its own, it misses the SIGUSR1 that mpirun sends to each rank's whole group. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int reason = posix_spawnp(child, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return reason;
}

static bool exits_well(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return false;
    return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

bool drs_run_program(const char *const *arguments, char **output)
{
    int ends[2];
    pid_t child = 0;
    int reason = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
    *output = NULL;
    if (reason == 0) {
        reason = spawn(arguments, ends[1], &child);
        close(ends[1]);
        if (reason == 0 && !(*output = drs_read_descriptor(ends[0], NULL)))
            reason = errno;
        close(ends[0]);
    }
    if (!*output)
        *output = drs_format("%s: %s", arguments[0], strerror(reason));
    return child > 0 && exits_well(child) && reason == 0;
}
