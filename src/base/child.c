#include "base/child.h"

#include "base/host_files.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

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

bool drs_child_run(const char *const *arguments, char **output)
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
