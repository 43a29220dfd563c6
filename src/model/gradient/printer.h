/* Prints formulas as expressions of the run file. What several of them share becomes a helper. */
#ifndef DRS_MODEL_GRADIENT_PRINTER_H
#define DRS_MODEL_GRADIENT_PRINTER_H

#include "model/gradient/adjoint.h"

typedef struct {
    drs_loader *loader;
    const char *const *tap_names; /* by slot */
    drs_span where;               /* blamed for what has no expression */
    FILE *definitions;            /* gets a line for each helper */
    int name_count;
    const drs_adjoint_slope *slopes;
    const char **slope_names; /* NULL until that one is printed */

    const drs_stage_draft *stage; /* whose formulas are being printed */
    int *uses;                    /* by formula */
    const char **helpers;         /* by formula: its helper's name, or NULL */
} drs_printer;

/* The formulas must all exist by now. */
void drs_printer_begin(drs_printer *printer, const drs_stage_draft *stage);
/* For each of the stage's, before any is printed. */
void drs_printer_announce(drs_printer *printer, int formula);
const char *drs_printer_text(drs_printer *printer, int formula);

/* A name for something derived, which is a mistake if the run file has it too. */
const char *drs_derived_name(drs_loader *loader, const char *prefix, const char *rest);
/* One with the next number. */
const char *drs_printer_new_name(drs_printer *printer);

#endif
