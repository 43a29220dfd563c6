/* Carries out a column's list of copies (plan/decompose/copies.h).
 *
 * All columns must make the same calls in the same order, and those of a rank before the scheduler is next paced. */
#ifndef DRS_EXCHANGE_EXCHANGE_H
#define DRS_EXCHANGE_EXCHANGE_H

#include "column/buffers.h"
#include "comm/comm.h"
#include "plan/decompose/copies.h"

/* How a column gets at one of the peers of its list. */
typedef struct {
    int rank;
    bool leaves_node;
    drs_column *direct; /* where this rank's kernels can copy between the two, else NULL */
    char *memory;       /* that of a GPU of another rank, if it is imported */
    drs_channel *sends; /* its own, so that a late peer holds up no other */
} drs_route;

/* One column's. */
typedef struct {
    drs_column *column;
    drs_copy_list list;
    drs_route *routes; /* by peer */
    drs_extents extents;
} drs_exchange;

/* `columns` are all of the rank's. */
drs_exchange drs_exchange_make(const drs_comm *comm, drs_column *column, drs_column *columns, int column_count);
/* The same for the peers of another list, which it takes over. */
drs_exchange drs_exchange_among(const drs_comm *comm, drs_column *column, drs_copy_list list, drs_column *columns,
                                int column_count);
void drs_exchange_release(drs_exchange *exchange);

typedef enum {
    DRS_LEADING_MARGINS = 1, /* between two columns whose sweeps both start at that cut */
    DRS_OTHER_MARGINS = 2,
    DRS_ALL_MARGINS = 3
} drs_margin_set;

/* Gives the neighbours along z whole planes, with the halos that those have, as deep as `depths` says for each field.
 * Takes theirs. `places` are those of a resident column's fields, or NULL for the homes. */
void drs_exchange_margins(drs_exchange *exchange, const drs_place *places, const drs_depth *depths, drs_margin_set set);

typedef struct {
    const drs_place *places;
    drs_planes planes;
    const drs_depth *depths; /* by field */
} drs_halo_request;

/* Gives the neighbours across x and y their part of these planes, and takes theirs. */
void drs_exchange_halos(drs_exchange *exchange, const drs_halo_request *request);

#endif
