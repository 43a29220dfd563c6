/* Stands in for libFuzzer in ordinary builds: runs a target on each file that is named. */
#include "fuzz.h"

#include "base/host_files.h"

#include <stdio.h>

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        size_t bytes = 0;
        char *data = drs_read_file(paths[i], &bytes);
        fprintf(stderr, "%s\n", paths[i]);
        if (!data)
            return EXIT_FAILURE;
        LLVMFuzzerTestOneInput((const uint8_t *)data, bytes);
        free(data);
    }
    return count > 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
