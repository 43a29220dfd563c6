/* Prints an adjoint as sections of the run file. */
#ifndef DRS_MODEL_GRADIENT_WRITER_H
#define DRS_MODEL_GRADIENT_WRITER_H

#include "model/gradient/adjoint.h"

/* Of the output, and with _ and a field's name of the helper or field that it writes for that field. */
#define DRS_GRADIENT_NAME "gradient"

typedef struct {
    const drs_section *section;
    const bool *is_wanted;
    bool is_summed; /* over [cases] */
} drs_gradient_request;

/* The text is in `arena`. */
const char *drs_adjoint_write(drs_loader *loader, const drs_gradient_request *request, drs_adjoint_run run,
                              drs_arena *arena);

#endif
