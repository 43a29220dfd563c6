#include "device/toolkit.h"

#ifdef DRS_HAVE_CUDA

#include "base/memory.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

char *drs_toolkit_libraries(const char *name, int version)
{
    char *file = drs_format("lib%s.so.%d", name, version);
    drs_text text;
    FILE *list = drs_text_open(&text);
    fputs(file, list); /* the loader's search, which ends at the first */
    char *search = drs_format("%s", getenv("LD_LIBRARY_PATH") ? getenv("LD_LIBRARY_PATH") : "");
    for (char *rest = search, *folder; (folder = strsep(&rest, ":"));)
        if (*folder)
            fprintf(list, ":%s/%s", folder, file);
    free(search);

    const char *const named[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), DRS_CUDA_ROOT};
    const size_t named_count = sizeof named / sizeof *named;
    glob_t installed = {0};
    glob("/usr/local/cuda*", 0, NULL, &installed);
    for (size_t i = 0; i < named_count + installed.gl_pathc; i++) {
        const char *root = i < named_count ? named[i] : installed.gl_pathv[i - named_count];
        if (root && *root)
            fprintf(list, ":%s/lib64/%s:%s/lib/%s", root, file, root, file);
    }
    globfree(&installed);
    free(file);
    return drs_text_close(&text);
}

#endif
