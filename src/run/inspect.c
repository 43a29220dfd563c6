#include "run/inspect.h"

#include "model/storage.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

int drs_inspect_find(const char *const *names, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

int drs_inspect_field(const drs_problem *problem, int result)
{
    const drs_program *state = &problem->state.program;
    return state->arrays[state->results[result]].field;
}

drs_status drs_inspect_refuse(drs_error *err)
{
    return DRS_FAIL(err, DRS_BAD_INPUT,
                    "the run holds no fields: it has not been started, has failed, had nothing to do, or has [cases]");
}

drs_status drs_inspect_conclude(drs_run *run, drs_status status, const drs_error *err)
{
    if (status == DRS_OK)
        return status;
    run->holds_fields = false;
    return drs_run_close(run, status, err);
}

bool drs_inspect_are_finite(drs_element real, const void *values, int64_t count)
{
    int others = 0;
    if (real == DRS_FLOAT32)
        for (int64_t i = 0; i < count; i++)
            others |= !isfinite(((const float *)values)[i]);
    else
        for (int64_t i = 0; i < count; i++)
            others |= !isfinite(((const double *)values)[i]);
    return !others;
}

void drs_inspect_join_words(const drs_comm *comm, uint64_t *words, int64_t count)
{
    drs_comm_reduce_uint64(comm, DRS_COMM_SUM, words, (size_t)count);
}

/* In place, from the end. The copies keep the two types from aliasing. */
static void widen_singles(double *values, int64_t count)
{
    for (int64_t i = count - 1; i >= 0; i--) {
        float single = 0;
        memcpy(&single, (char *)values + i * (int64_t)sizeof single, sizeof single);
        values[i] = single;
    }
}

drs_status drs_inspect_box(const drs_run *run, const drs_engine *engine, int result, const drs_box *cells,
                           double *values, drs_error *err)
{
    const bool is_single = run->problem->grid.real == DRS_FLOAT32;
    const int64_t count = drs_box_cells(cells), words = is_single ? drs_divide_up(count, 2) : count;
    memset(values, 0, (size_t)words * sizeof(uint64_t));
    const int field = drs_inspect_field(run->problem, result);
    const drs_status status = engine->table->fetch(engine->state, field, cells, values, err);
    if (status != DRS_OK)
        return status;
    drs_inspect_join_words(run->comm, (uint64_t *)values, words);
    drs_field_widen(&run->problem->grid, &run->problem->fields[field], values, count);
    if (is_single)
        widen_singles(values, count);
    return DRS_OK;
}
