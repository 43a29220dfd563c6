/* A run file. What follows a form feed is passed as --set. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = fuzz_text(data, bytes), *override = text;
    strsep(&override, "\f");
    fuzz_problem("run.ini", text, override);
    free(text);
    return 0;
}
