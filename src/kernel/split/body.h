/* What a thread of one kernel does at one place: the nodes of all items for a few cells along x, and their loads. */
#ifndef DRS_KERNEL_SPLIT_BODY_H
#define DRS_KERNEL_SPLIT_BODY_H

#include "kernel/split/cut.h"
#include "stencil/builder.h"

enum {
    DRS_MOST_WIDTH = 4,
    DRS_NO_LOAD = -1
};

/* A node for each of the thread's cells. */
typedef struct {
    int at[DRS_MOST_WIDTH];
} drs_cell_nodes;

typedef struct {
    drs_cell_nodes value, fixed; /* the latter only with fixed layers */
    drs_cell_nodes *sources;
} drs_body_item;

/* `count` cells along x from `dx` on, in planes dz_low to dz_high. If those are several, the thread holds them. */
typedef struct {
    int array, dx, count, dy, dz_low, dz_high;
    bool is_only; /* nothing else reads this array, here or at another thread's place */
} drs_load;

typedef enum {
    DRS_LOAD_VECTORS,
    DRS_LOAD_COLUMNS, /* vectors, of which the thread holds those that it needs again further along z */
    DRS_LOAD_ROWS     /* one for all the taps of a row */
} drs_loading;

typedef struct {
    const drs_cut *cut;
    int kernel, width;
    drs_builder nodes; /* offsets count from the thread's first cell; exhausted if the kernel is too large */
    drs_body_item *items;
    drs_load *loads; /* those of one array are adjacent */
    int load_count;
    int *load_of; /* by node: DRS_NO_LOAD, but for taps of what other kernels have written */
} drs_body;

drs_body drs_body_create(const drs_cut *cut, int kernel, int width);
/* Fills the loads, or replaces them. `is_on_chip` is NULL, or marks the arrays whose columns are not to be held. */
void drs_body_plan_loads(drs_body *body, drs_loading loading, const bool *is_on_chip);
void drs_body_release(drs_body *body);

typedef enum {
    DRS_OFF_CHIP,
    DRS_IN_SHARED,
    DRS_IN_REGISTERS
} drs_residence;

/* An array, as one kernel reads or writes it. */
typedef struct {
    int array, sink;
    int field;    /* whose ring it is in, or DRS_NO_FIELD in the workspace and for a view's result */
    bool is_new;  /* in the launch's `to` */
    bool has_rim; /* the planes beyond the launch's box are in the workspace */
    drs_element element;
    double scale;         /* of a half */
    int margin[DRS_AXES]; /* how far past the box it may be touched */
    bool is_in_memory;

    /* In a chain. */
    drs_residence residence;
    int planes, start; /* bytes for each cell of the tile before it in shared memory, or its number among the values in
                          registers */
    int age;           /* in planes, when it is read */
    bool is_probed;    /* it is the field at a step within the launch, and has receivers */
} drs_access;

/* Per cell of the grid, in memory. */
double drs_access_bytes(const drs_problem *problem, const drs_access *access);

/* Instructions for each cell, between a half and a real. */
static inline int drs_conversion_cost(const drs_access *access)
{
    return (access->element == DRS_FLOAT16) + (access->scale != 1);
}

drs_access drs_body_read(const drs_body *body, int array);
/* Returns false if the item is only of use within its kernel. */
bool drs_body_write(const drs_body *body, int item, drs_access *out);

/* Whether all its fields are aligned. The loads must be planned. */
bool drs_body_takes_vectors(const drs_body *body);

#endif
