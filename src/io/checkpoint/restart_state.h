/* The inside of a restart. While its file is examined, DRS_FAILED means that this is damaged, and DRS_BAD_INPUT that it
 * is sound but will not do. */
#ifndef DRS_IO_CHECKPOINT_RESTART_STATE_H
#define DRS_IO_CHECKPOINT_RESTART_STATE_H

#include "io/checkpoint/checkpoint.h"

typedef struct {
    char *array;
    drs_input_spec spec;
    drs_input *input;
} drs_saved_field;

struct drs_restart {
    const drs_problem *problem;
    char *path, *definition;
    bool is_fallback;

    /* What rank 0 finds out for all. */
    drs_saved_state state;
    drs_element *saved_as; /* by field */
    char *held;            /* or NULL */

    /* On rank 0. */
    hid_t file;
    char *history; /* of the run that goes on from it */
    bool is_at_home, has_records;
    uint64_t monitors_meaning;

    drs_saved_field *fields;
};

/* On rank 0. Opens the file, and checks all but the values of its fields. */
drs_status drs_restart_examine(drs_restart *restart, drs_error *err);

/* Collective. Unless it is named, the file must be a checkpoint that was made under the definition. */
drs_status drs_restart_open_file(const drs_comm *comm, const drs_problem *problem, const char *path,
                                 const char *definition, bool is_named, drs_restart **out, drs_error *err);

#endif
