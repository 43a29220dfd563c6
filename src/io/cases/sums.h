/* The fields that are summed over cases, in the host memory of all ranks.
 *
 * The grid is cut into pieces that are each one stretch of a file, and piece p lies on rank p % ranks. */
#ifndef DRS_IO_CASES_SUMS_H
#define DRS_IO_CASES_SUMS_H

#include "comm/comm.h"
#include "io/results.h"
#include "model/sections/cases.h"

typedef struct {
    drs_box cells;
    int64_t count;
    int64_t first; /* the number of its first cell in the grid */
    int64_t place; /* and among this rank's, if it lies here */
} drs_sum_piece;

/* A zeroed struct holds nothing. */
typedef struct {
    const drs_comm *comm;
    const drs_problem *problem;
    drs_sum_piece *pieces;
    int64_t piece_count, own_cells;
    int64_t most_cells; /* of a piece */
    char *values;
} drs_sums;

/* Collective. All values are 0. Release the sums even if this fails. */
drs_status drs_sums_create(const drs_comm *comm, const drs_problem *problem, int64_t most_cells, drs_sums *sums,
                           drs_error *err);
void drs_sums_release(drs_sums *sums);
void drs_sums_clear(drs_sums *sums);

/* Past the last, one without cells. */
static inline drs_sum_piece drs_sums_piece(const drs_sums *sums, int64_t piece)
{
    return piece < sums->piece_count ? sums->pieces[piece] : (drs_sum_piece){0};
}

/* Of a piece that lies on this rank, in the run's precision. */
void *drs_sums_values(const drs_sums *sums, int sum, int64_t piece);
void drs_sums_add(drs_sums *sums, int sum, int64_t piece, const void *values);

/* Gives the cells of a packed box that lie on this rank, and leaves the others alone. */
void drs_sums_fetch(const drs_sums *sums, int sum, const drs_box *cells, void *values);

/* Collective. Writes the outputs of problem->cases, which are those of `results`, as of step 0. */
drs_status drs_sums_write_outputs(const drs_sums *sums, drs_results *results, drs_error *err);

#endif
