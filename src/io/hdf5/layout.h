/* The HDF5 layout that outputs and checkpoints share. */
#ifndef DRS_IO_HDF5_LAYOUT_H
#define DRS_IO_HDF5_LAYOUT_H

#include "base/memory.h"
#include "io/hdf5/chunks.h"
#include "io/hdf5/h5.h"
#include "model/lower/confined.h"

#define DRS_HELD_ARRAY "/held" /* the text of drs_feedback_save */

/* The root's attributes that do not describe the region. */
typedef struct {
    int version;
    int64_t step;
    double time;
    drs_time_base time_base;
    int64_t every;   /* of the output, or 0 */
    double interval; /* of the output if the file is due by it, or 0 */
} drs_header;

/* The fields of a file. */
typedef struct {
    drs_h5_shape shape;
    size_t real_bytes;
    const char *const *names;
    int count;
} drs_contents;

typedef struct {
    const drs_view *view;
    int64_t step;
    const drs_output *output; /* NULL for a checkpoint */
    const char *history;
    bool is_confined;
} drs_layout_spec;

/* Where the values lie in the file: in one array for each result, or for each box of a confined one. */
typedef struct {
    int64_t *offsets;
    int *firsts; /* of each result's arrays */
    int count;
} drs_layout_places;

/* With offsets of 0. */
drs_layout_places drs_layout_places_create(const drs_problem *problem, const drs_view *view, bool is_confined);
void drs_layout_places_release(drs_layout_places *places);

/* The boxes in which a file holds a field of the whole grid: those of its region, or else one. Returns their number. */
int drs_layout_read_boxes(drs_h5 *file, const char *array, const drs_grid *grid,
                          drs_box boxes[DRS_MOST_CONFINED_BOXES]);

/* Creates the file with all but the values of the view's results, and fills in their offsets. */
drs_status drs_layout_create(const char *path, const char *name, const drs_problem *problem,
                             const drs_layout_spec *spec, const drs_chunking *chunking, drs_layout_places *places,
                             drs_error *err);

drs_contents drs_layout_contents(const drs_grid *grid, const drs_view *view);

/* Of any format version. Of a later one than ours, it reads only the version. */
drs_header drs_layout_read_header(drs_h5 *file);

/* False if the file says that one of the output's names stands for something else in it. */
bool drs_layout_means_the_same(drs_h5 *file, const drs_output *output);

/* Returns `usual` if that is what the file holds, and else a description in the arena. */
const drs_contents *drs_layout_read_contents(drs_h5 *file, const drs_contents *usual, drs_arena *arena);

/* Slowest axis first. */
drs_h5_shape drs_layout_shape(const drs_grid *grid, const int64_t count[DRS_AXES]);

#endif
