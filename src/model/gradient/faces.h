/* The transposes of the faces' rules and of regions. */
#ifndef DRS_MODEL_GRADIENT_FACES_H
#define DRS_MODEL_GRADIENT_FACES_H

#include "model/loader.h"
#include "stencil/reverse.h"

/* Whether the values of the field's faces change in time. */
bool drs_faces_change(drs_loader *loader, int field);

/* Writes the rules that have no simple transpose into the formulas of the loader's lines, sources and initial values,
 * which are then differentiated as they stand. */
void drs_spell_out_run(drs_loader *loader);
/* After that, the same for a formula of a monitor or of receivers. */
int drs_spelt_out_view(drs_loader *loader, int formula);

/* Adds the adjoints of the field's outside cells to those of the cells that its rules read for them. */
int drs_fold_faces(drs_loader *loader, int field, const drs_adjoint *adjoint);

/* The formula on the grid, and 0 outside. With a field, only in its region. `reads` is the adjoint that it comes
 * from, which is 0 already past the faces that it does not read towards; or NULL. */
int drs_confined(drs_loader *loader, int field, const drs_adjoint *reads, int formula);
/* Whether it has neither a region nor fixed layers. */
bool drs_is_written_everywhere(const drs_field *field);
/* Whether the cell is in a fixed layer of the field. */
int drs_is_in_fixed_layer(drs_loader *loader, int field);

#endif
