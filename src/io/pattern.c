#include "io/pattern.h"

#include "base/memory.h"
#include "model/problem.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int drs_pattern_folder_length(const char *pattern)
{
    const char *mark = strstr(pattern, DRS_STEP_MARK);
    const char *slash = memrchr(pattern, '/', mark ? (size_t)(mark - pattern) : strlen(pattern));
    return slash ? (int)(slash - pattern) + 1 : 0;
}

char *drs_pattern_expand(const char *pattern, int64_t step)
{
    char *path = drs_format("%s", pattern);
    for (const char *mark; (mark = strstr(path, DRS_STEP_MARK));) {
        char *filled = drs_format("%.*s%08" PRId64 "%s", (int)(mark - path), path, step, mark + strlen(DRS_STEP_MARK));
        free(path);
        path = filled;
    }
    return path;
}
