#include "run/inspect.h"

#include "model/storage.h"

#include <math.h>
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

static void read_profile(const drs_profile *profile, const drs_box *cells, double *values)
{
    for (int64_t z = cells->low[2]; z < cells->high[2]; z++)
        for (int64_t y = cells->low[1]; y < cells->high[1]; y++)
            for (int64_t x = cells->low[0]; x < cells->high[0]; x++)
                *values++ = drs_profile_at(profile, (int64_t[]){x, y, z});
}

drs_status drs_inspect_box(const drs_run *run, const drs_engine *engine, int number, const drs_box *cells,
                           double *values, drs_error *err)
{
    const drs_field *field = &run->problem->fields[number];
    if (field->profile) {
        read_profile(&run->problem->profiles[field->profile - 1], cells, values);
        return DRS_OK;
    }
    const int64_t count = drs_box_cells(cells), bytes = (int64_t)drs_element_bytes(field->element);
    const int64_t words = drs_divide_up(count * bytes, sizeof(uint64_t));
    void *elements = memset(values, 0, (size_t)words * sizeof(uint64_t));
    const drs_status status = engine->table->fetch(engine->state, number, cells, elements, err);
    if (status == DRS_OK)
        drs_inspect_join_words(run->comm, elements, words);
    /* From the end, since the values take the elements' place. The copy keeps the two types from aliasing. */
    for (int64_t i = count - 1; i >= 0; i--) {
        _Alignas(double) char element[sizeof(double)];
        memcpy(element, (const char *)elements + i * bytes, (size_t)bytes);
        values[i] = drs_field_value(field, element, 0);
    }
    return status;
}
