/* A DRStencil stencil file. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = fuzz_text(data, bytes);
    fuzz_problem("stencil.stc", text, NULL);
    free(text);
    return 0;
}
