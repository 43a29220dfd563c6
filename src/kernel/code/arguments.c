#include "kernel/code/arguments.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Arrays grow in steps, so that one more constant in an output seldom changes the source of the time step. */
    SLOT_GRAIN = 32,
    TABLE_ALIGNMENT = 128
};

typedef struct {
    double origin[DRS_AXES], spacing[DRS_AXES];
} grid_parameters;

static size_t slots_for(int count)
{
    return (size_t)drs_round_up(drs_max(count, 1), SLOT_GRAIN);
}

static size_t uniform_slots(const drs_problem *problem, int steps)
{
    return (size_t)drs_max((int64_t)(steps + 1) * problem->uniform_count, 1);
}

static size_t real_bytes(const drs_problem *problem)
{
    return slots_for(problem->arguments->real_count) * drs_element_bytes(problem->grid.real);
}

static size_t word_bytes(const drs_problem *problem)
{
    return slots_for(problem->arguments->word_count) * sizeof *problem->arguments->words;
}

size_t drs_parameter_bytes(const drs_problem *problem, int steps, int rings)
{
    return sizeof(drs_launch) + sizeof(grid_parameters) + real_bytes(problem) + word_bytes(problem) +
           uniform_slots(problem, steps) * sizeof(double) + (size_t)rings * sizeof(drs_stored);
}

void drs_emit_parameter_sizes(FILE *out, const drs_problem *problem, int steps)
{
    fprintf(out, "#define DRS_REAL_SLOTS %zu\n", slots_for(problem->arguments->real_count));
    fprintf(out, "#define DRS_WORD_SLOTS %zu\n", slots_for(problem->arguments->word_count));
    fprintf(out, "#define DRS_UNIFORMS %d\n", problem->uniform_count);
    fprintf(out, "#define DRS_UNIFORM_SLOTS %zu\n", uniform_slots(problem, steps));
}

static void write_reals(void *to, drs_element real, const double *values, int64_t count)
{
    for (int64_t n = 0; n < count; n++)
        drs_real_set(real, to, n, values[n]);
}

void drs_parameters_fill(const drs_problem *problem, int steps, drs_launch *launch)
{
    const drs_arguments *arguments = problem->arguments;
    grid_parameters *grid = (void *)(launch + 1);
    char *reals = (char *)(grid + 1), *words = reals + real_bytes(problem);
    double *uniforms = (void *)(words + word_bytes(problem));
    memcpy(grid->origin, problem->grid.origin, sizeof grid->origin);
    memcpy(grid->spacing, problem->grid.spacing, sizeof grid->spacing);
    write_reals(reals, problem->grid.real, arguments->reals, arguments->real_count);
    memcpy(words, arguments->words, (size_t)arguments->word_count * sizeof *arguments->words);
    for (int64_t later = 0; problem->uniform_count && later <= steps; later++)
        drs_problem_uniforms(problem, launch->step + later, uniforms + later * problem->uniform_count);
}

static int64_t padded_bytes(drs_element real, int64_t count)
{
    return drs_round_up(count * (int64_t)drs_element_bytes(real), TABLE_ALIGNMENT);
}

int64_t drs_profile_start(const drs_problem *problem, int slot)
{
    int64_t start = drs_table_start(problem, problem->table_count, false);
    const int holder = slot < problem->profile_count ? problem->profiles[slot].holder : slot;
    for (int p = 0; p < holder; p++)
        if (problem->profiles[p].holder == p)
            start += drs_round_up(drs_profile_bytes(&problem->profiles[p]), TABLE_ALIGNMENT);
    return start;
}

int64_t drs_table_start(const drs_problem *problem, int slot, bool is_wide)
{
    int64_t start = is_wide ? padded_bytes(DRS_FLOAT64, problem->tables[slot].count) : 0;
    for (int t = 0; t < slot; t++)
        start += 2 * padded_bytes(DRS_FLOAT64, problem->tables[t].count);
    return start;
}

static void pack_tables(const drs_problem *problem, char *buffer)
{
    for (int t = 0; t < problem->table_count; t++) {
        const drs_table *table = &problem->tables[t];
        write_reals(buffer + drs_table_start(problem, t, false), problem->grid.real, table->entries, table->count);
        write_reals(buffer + drs_table_start(problem, t, true), DRS_FLOAT64, table->entries, table->count);
    }
}

drs_status drs_tables_upload(const drs_problem *problem, drs_device *device, drs_queue *queue, void **out,
                             drs_error *err)
{
    *out = NULL;
    if (problem->table_count + problem->profile_count == 0)
        return DRS_OK;
    const int64_t table_bytes = drs_table_start(problem, problem->table_count, false);
    char *buffer = drs_allocate((size_t)table_bytes, 1);
    pack_tables(problem, buffer);
    drs_status status =
        drs_device_allocate_private(device, drs_profile_start(problem, problem->profile_count), out, err);
    if (status == DRS_OK)
        status = drs_queue_copy(queue, *out, buffer, table_bytes, err);
    for (int p = 0; p < problem->profile_count && status == DRS_OK; p++)
        if (problem->profiles[p].holder == p)
            status = drs_queue_copy(queue, (char *)*out + drs_profile_start(problem, p), problem->profiles[p].values,
                                    drs_profile_bytes(&problem->profiles[p]), err);
    if (status == DRS_OK)
        status = drs_queue_drain(queue, err);
    free(buffer);
    return status;
}
