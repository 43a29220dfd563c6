/* What the parts of the generator share while they write one station. The names in the generated code are:
 *     vN             node N
 *     bitsL, loadL   load L, as it arrives and as reals
 *     itemI_C        item I at the thread's cell C
 *     halvesI        item I as it is stored, if that is a half */
#ifndef DRS_KERNEL_SPLIT_WRITER_H
#define DRS_KERNEL_SPLIT_WRITER_H

#include "kernel/split/station.h"

#include <stdio.h>

enum {
    DRS_EVERYWHERE = -1
};

typedef struct {
    FILE *out;
    const drs_station *station;
    const drs_body *body;
    const drs_uncut *uncut;
    const drs_cut_kernel *kernel;
    int first_access;
    bool is_for_cpu;
    bool *is_written, *marked; /* by node */
    int *regions;              /* by access: the first with the same kept cells, or DRS_EVERYWHERE */
} drs_writer;

drs_writer drs_writer_create(FILE *out, const drs_station *station, int first_access, bool is_for_cpu);
void drs_writer_release(const drs_writer *self);

/* Ends the branch of the current region and begins that of another, unless they are the same. */
void drs_enter_region(const drs_writer *self, int *current, int region);

const drs_access *drs_access_of(const drs_writer *self, const drs_load *load);
/* The class of split_gpu.cuh for that load. */
void drs_write_load(const drs_writer *self, const drs_load *load, int dz);

void drs_write_cells(const drs_writer *self, int item);
/* The field whose line or initial value the item is, if that is a half. */
const drs_field *drs_half_field(const drs_writer *self, int item);

#endif
