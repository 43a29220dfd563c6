/* Cuts a program into kernels. A kernel evaluates its items at one cell after another, and reads what earlier kernels
 * have stored. A helper is either stored, or evaluated again at each offset where it is read; the bits are the same. */
#ifndef DRS_KERNEL_SPLIT_CUT_H
#define DRS_KERNEL_SPLIT_CUT_H

#include "kernel/choice.h"
#include "kernel/code/code.h"

enum {
    DRS_NO_KERNEL = -1,
    DRS_NO_SINK = -1,
    DRS_MOST_ITEMS = 64 /* of a kernel, so that a word has a bit for each */
};

/* What all the cuts of a program share. */
typedef struct {
    const drs_problem *problem;
    const drs_graph *graph;
    const drs_program *program; /* with the helpers that factor.h adds */
    drs_role role;
    const drs_array_code *code;
    bool *is_result; /* by array: a step writes it to its field's ring */
    bool *is_needed;
    int *helper_numbers; /* by array: its bit in drs_cut_rule, or -1 if no array reads it at an offset */
    int helper_count;
    drs_arena arena;
} drs_uncut;

/* For launches of that many steps. With more than one, copied fields are results too. */
drs_uncut drs_uncut_create(const drs_problem *problem, const drs_program *program, drs_role role, int steps);
void drs_uncut_release(drs_uncut *uncut);

/* An array of the program. With a sink, only its delivery as that result of a program other than the step. */
typedef struct {
    int array, sink;
} drs_item;

typedef struct {
    drs_item *items; /* each after those that it reads */
    int count;
    int margin[DRS_AXES]; /* how far past the launch's box it runs */
    drs_box cells;        /* but within these, which pass a face only for the sake of helpers */
} drs_cut_kernel;

/* The number of the item that is that array, which the kernel must have. */
static inline int drs_item_of(const drs_cut_kernel *kernel, int array)
{
    int item = 0;
    while (kernel->items[item].array != array)
        item++;
    return item;
}

typedef struct {
    int kernel; /* DRS_NO_KERNEL for an input, or a helper that is not stored */
    bool is_read_later;
} drs_cut_array;

typedef struct {
    const drs_uncut *uncut;
    drs_cut_array *arrays;
    drs_cut_kernel *kernels;
    int count;
} drs_cut;

drs_cut drs_cut_create(const drs_uncut *uncut, const drs_cut_rule *rule);
void drs_cut_release(drs_cut *cut);

/* Whether the array lives in the workspace between kernels. */
static inline bool drs_cut_is_temporary(const drs_cut *cut, int array)
{
    return cut->arrays[array].is_read_later && !cut->uncut->is_result[array];
}

/* Where an array has values of its own: the grid, or for a helper also as far outside as it is read. */
drs_box drs_cut_array_cells(const drs_cut *cut, int array);

/* Whether no result of a step is written before its drs_kernel_overwritten_field has been read for the last time. */
bool drs_cut_may_overwrite(const drs_cut *cut);

#endif
