/* Finds and replaces what formulas read. */
#ifndef DRS_MODEL_GRADIENT_TAPS_H
#define DRS_MODEL_GRADIENT_TAPS_H

#include "stencil/formula.h"

int drs_tap_formula(drs_formulas *formulas, int field, bool is_new);

/* Sets is_read[slot] for each of its taps; with `only_shifted`, for those that it reads at an offset. */
void drs_mark_taps(const drs_formulas *formulas, int formula, bool only_shifted, bool *is_read);
/* Whether it reads one of the first `count` fields that is marked. */
bool drs_reads_any(const drs_formulas *formulas, int formula, const bool *is_marked, int count);
/* Random draws count, since they differ by step. */
bool drs_reads_time(const drs_formulas *formulas, int formula);
bool drs_contains(const drs_formulas *formulas, int formula, int part);

int drs_replaced(drs_formulas *formulas, int formula, int part, int replacement);
/* With taps of new values, or of old ones, for all fields from that one on. */
int drs_with_primes(drs_formulas *formulas, int formula, int first_field, bool is_new);

/* With each distinct read of a field as a tap of its own, of the fields from `first_field` on. `reads` gets the
 * formulas that they stand for: release it with free(). */
int drs_with_reads_apart(drs_formulas *formulas, int formula, int first_field, int **reads, int *count);

#endif
