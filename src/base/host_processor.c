/* The part of host.h that describes the processor. */
#include "base/host.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *drs_host_processor_fact(const char *label)
{
    /* Line by line, because the kernel takes long to list every core of a large machine. */
    FILE *file = fopen("/proc/cpuinfo", "re");
    char *line = NULL, *fact = NULL;
    for (size_t capacity = 0; file && !fact && getline(&line, &capacity, file) > 1;) {
        if (strncmp(line, label, strlen(label)) != 0)
            continue;
        const char *colon = line + strlen(label) + strspn(line + strlen(label), " \t");
        if (*colon == ':') {
            const char *value = colon + 1 + strspn(colon + 1, " ");
            fact = drs_format("%.*s", (int)strcspn(value, "\n"), value);
        }
    }
    free(line);
    if (file)
        fclose(file);
    return fact ? fact : drs_format("%s", "");
}
