#include "run/check/landmarks.h"

#include "model/lower/region_cells.h"
#include "model/storage.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

enum {
    LEAST,
    GREATEST,
    EXTREMES,
    CLASSES = 16, /* of the other values */
    PER_INPUT = EXTREMES + CLASSES,
    MOST_READS = 160 /* each may decode a chunk of a file */
};

/* Of two cells the one with the lower merit wins, and then the one with the lower lot. A cell's lot is its number times
 * this, which scatters them, so that the winner tends to lie well inside its material. */
static const uint64_t golden = UINT64_C(0x9E3779B97F4A7C15);

typedef struct {
    double merit; /* infinite while there is no cell */
    uint64_t lot;
    int64_t cell[DRS_AXES];
} landmark;

struct drs_landmarks {
    const drs_problem *problem;
    int *firsts; /* of each input's marks, by field */
    landmark *marks;
    int input_count;
};

drs_landmarks *drs_landmarks_create(const drs_problem *problem)
{
    drs_landmarks *self = drs_allocate(1, sizeof *self);
    self->problem = problem;
    self->firsts = drs_allocate(problem->field_count, sizeof(int));
    for (int field = 0; field < problem->field_count; field++)
        if (problem->fields[field].input)
            self->firsts[field] = PER_INPUT * self->input_count++;
    self->marks = drs_allocate(self->input_count, PER_INPUT * sizeof(landmark));
    for (int i = 0; i < self->input_count * PER_INPUT; i++)
        self->marks[i].merit = INFINITY;
    return self;
}

void drs_landmarks_destroy(drs_landmarks *landmarks)
{
    if (!landmarks)
        return;
    free(landmarks->marks);
    free(landmarks->firsts);
    free(landmarks);
}

static inline void offer(landmark *best, double merit, uint64_t lot, int64_t x, int64_t y, int64_t z)
{
    if (merit <= best->merit && (lot < best->lot || merit < best->merit))
        *best = (landmark){merit, lot, {x, y, z}};
}

static int class_of(double value)
{
    return (int)(value >= 0 && value < CLASSES ? value : (double)(XXH3_64bits(&value, sizeof value) % CLASSES));
}

void drs_landmarks_note(drs_landmarks *landmarks, int field, const drs_box *cells, const void *values)
{
    const int64_t *size = landmarks->problem->grid.size;
    const drs_field *own = &landmarks->problem->fields[field];
    landmark *marks = &landmarks->marks[landmarks->firsts[field]];
    int64_t i = 0;
    for (int64_t z = cells->low[2]; z < cells->high[2]; z++)
        for (int64_t y = cells->low[1]; y < cells->high[1]; y++) {
            uint64_t lot = (uint64_t)((z * size[1] + y) * size[0] + cells->low[0] + 1) * golden;
            for (int64_t x = cells->low[0]; x < cells->high[0]; x++, lot += golden) {
                const double value = drs_field_value(own, values, i++);
                offer(&marks[LEAST], value, lot, x, y, z);
                offer(&marks[GREATEST], -value, lot, x, y, z);
                if (lot < UINT64_MAX / 64) /* one cell in 64 keeps reading fast */
                    offer(&marks[EXTREMES + class_of(value)], 0, lot, x, y, z);
            }
        }
}

void drs_landmarks_gather(const drs_comm *comm, drs_landmarks *landmarks)
{
    const int count = landmarks->input_count * PER_INPUT;
    landmark *all = drs_comm_gather(comm, landmarks->marks, count * sizeof(landmark), NULL);
    for (int64_t i = 0; all && i < (int64_t)count * drs_comm_size(comm); i++)
        offer(&landmarks->marks[i % count], all[i].merit, all[i].lot, all[i].cell[0], all[i].cell[1], all[i].cell[2]);
    free(all);
}

static drs_status read_cell(const drs_problem *problem, drs_input *const *inputs, drs_arena *arena,
                            drs_file_sample *sample, drs_error *err)
{
    const int64_t *at = sample->cell;
    const drs_box box = {{at[0], at[1], at[2]}, {at[0] + 1, at[1] + 1, at[2] + 1}};
    double *values = drs_arena_allocate(arena, problem->field_count, sizeof *values);
    sample->values = values;
    drs_status status = DRS_OK;
    for (int field = 0; field < problem->field_count && status == DRS_OK; field++) {
        const drs_destination to = drs_destination_packed(&values[field], DRS_FLOAT64, &box);
        if (inputs[field] && drs_region_contains(problem->fields[field].region, at))
            status = drs_input_read(inputs[field], &box, &to, err);
    }
    return status;
}

drs_status drs_landmarks_read(const drs_landmarks *landmarks, drs_input *const *inputs, drs_arena *arena,
                              drs_file_samples *samples, drs_error *err)
{
    const int64_t *size = landmarks->problem->grid.size;
    const int input_count = landmarks->input_count;
    const int most =
        (int)drs_min(1 + input_count * PER_INPUT, drs_max(MOST_READS / drs_max(input_count, 1), PER_INPUT));
    drs_file_sample *items = drs_arena_allocate(arena, most, sizeof *items);
    items[0] = (drs_file_sample){.cell = {size[0] / 2, size[1] / 2, size[2] / 2}};
    int count = 1;
    for (int n = 0; n < input_count * PER_INPUT && count < most; n++) { /* the extremes of all inputs first */
        const landmark *mark = &landmarks->marks[n % input_count * PER_INPUT + n / input_count];
        bool is_new = isfinite(mark->merit);
        for (int i = 0; i < count; i++)
            is_new &= memcmp(items[i].cell, mark->cell, sizeof mark->cell) != 0;
        if (is_new)
            memcpy(items[count++].cell, mark->cell, sizeof mark->cell);
    }
    *samples = (drs_file_samples){items, count};
    drs_status status = DRS_OK;
    for (int i = 0; i < count && status == DRS_OK; i++)
        status = read_cell(landmarks->problem, inputs, arena, &items[i], err);
    return status;
}
