/* A CPU's transforms. A few threads take lines, and transform copies of them in double precision. */
#include "device/fft/libraries.h"

#include "base/box.h"
#include "base/memory.h"
#include "device/fft/line.h"
#include "device/team.h"

#include <stdlib.h>

enum {
    LINES_AT_ONCE = 8, /* that lie side by side, so that whole lines of the cache are used */
    CELLS_PER_THREAD = 1 << 14
};

typedef struct {
    drs_line_fft rows, lines;
    double complex *copies;
} worker;

typedef struct {
    drs_team team;
    worker workers[DRS_TEAM_MOST_PARTS];
} cpu_state;

typedef struct {
    const drs_fft *fft;
    const void *from;
    void *to;
    int64_t count;
} call;

static drs_status create(drs_fft *fft, drs_error *err)
{
    const drs_fft_shape *shape = &fft->shape;
    const bool has_rows = shape->kind == DRS_FFT_PLANES;
    const int64_t line = has_rows ? shape->rows : shape->length, cells = shape->length * (has_rows ? shape->rows : 1);
    cpu_state *state = fft->state = drs_allocate(1, sizeof *state);
    state->team =
        drs_team_of(drs_min(drs_device_describe(fft->device)->processors, shape->most * cells / CELLS_PER_THREAD));
    drs_status status = DRS_OK;
    for (worker *own = state->workers; own <= state->workers + state->team.lane_count && status == DRS_OK; own++) {
        own->copies = drs_allocate((size_t)drs_max(LINES_AT_ONCE * line, shape->length), sizeof *own->copies);
        status = drs_line_fft_create(line, &own->lines, err);
        if (status == DRS_OK && has_rows)
            status = drs_line_fft_create(shape->length, &own->rows, err);
    }
    return status;
}

static void destroy(drs_fft *fft)
{
    cpu_state *state = fft->state;
    drs_team_close(&state->team);
    for (worker *own = state->workers; own < state->workers + DRS_TEAM_MOST_PARTS; own++) {
        drs_line_fft_release(&own->rows);
        drs_line_fft_release(&own->lines);
        free(own->copies);
    }
    free(state);
}

static void put(const call *self, int64_t index, double complex value)
{
    drs_real_set(self->fft->shape.real, self->to, 2 * index, creal(value));
    drs_real_set(self->fft->shape.real, self->to, 2 * index + 1, cimag(value));
}

static int64_t row_start(const drs_fft_shape *shape, int64_t row)
{
    return row / shape->rows * shape->plane_cells + row % shape->rows * shape->pitch;
}

/* Two rows go as the real and the imaginary part of one, and are told apart by their symmetry. */
static void transform_rows(void *context, int part, int parts)
{
    const call *self = context;
    const drs_fft_shape *shape = &self->fft->shape;
    const worker *own = &((cpu_state *)self->fft->state)->workers[part];
    const int64_t rows = self->count * shape->rows, pairs = drs_divide_up(rows, 2), half = shape->length / 2 + 1;
    for (int64_t row = pairs * part / parts * 2; row < pairs * (part + 1) / parts * 2; row += 2) {
        const bool has_second = row + 1 < rows;
        const int64_t first = row_start(shape, row), second = row_start(shape, row + 1);
        for (int64_t x = 0; x < shape->length; x++)
            own->copies[x] = drs_element_at(shape->real, self->from, first + x) +
                             I * (has_second ? drs_element_at(shape->real, self->from, second + x) : 0);
        drs_line_fft_run(&own->rows, own->copies);
        for (int64_t k = 0; k < half; k++) {
            const double complex value = own->copies[k], mirror = conj(own->copies[k ? shape->length - k : 0]);
            put(self, row * half + k, 0.5 * (value + mirror));
            if (has_second)
                put(self, (row + 1) * half + k, -0.5 * I * (value - mirror));
        }
    }
}

/* Along y in each of the planes, or else the lines of the call. */
static void transform_lines(void *context, int part, int parts)
{
    const call *self = context;
    const drs_fft_shape *shape = &self->fft->shape;
    const worker *own = &((cpu_state *)self->fft->state)->workers[part];
    const bool in_planes = shape->kind == DRS_FFT_PLANES;
    const int64_t length = own->lines.length, pitch = in_planes ? shape->length / 2 + 1 : shape->pitch;
    const int64_t across = in_planes ? pitch : self->count, per_plane = drs_divide_up(across, LINES_AT_ONCE);
    const int64_t groups = per_plane * (in_planes ? self->count : 1);
    for (int64_t group = groups * part / parts; group < groups * (part + 1) / parts; group++) {
        const int64_t first = group % per_plane * LINES_AT_ONCE, start = group / per_plane * length * pitch + first;
        const int64_t count = drs_min(LINES_AT_ONCE, across - first);
        for (int64_t j = 0; j < length; j++)
            for (int64_t i = 0, at = 2 * (start + j * pitch); i < count; i++, at += 2)
                own->copies[i * length + j] =
                    drs_element_at(shape->real, self->to, at) + I * drs_element_at(shape->real, self->to, at + 1);
        for (int64_t i = 0; i < count; i++)
            drs_line_fft_run(&own->lines, own->copies + i * length);
        for (int64_t j = 0; j < length; j++)
            for (int64_t i = 0; i < count; i++)
                put(self, start + j * pitch + i, own->copies[i * length + j]);
    }
}

static drs_status transform(void *argument, drs_error *err)
{
    (void)err;
    const drs_fft *fft = ((const call *)argument)->fft;
    const cpu_state *state = fft->state;
    if (fft->shape.kind == DRS_FFT_PLANES)
        drs_team_run(&state->team, transform_rows, argument);
    if (state->workers->lines.length > 1)
        drs_team_run(&state->team, transform_lines, argument);
    return DRS_OK;
}

static drs_status run(drs_fft *fft, drs_queue *queue, const void *from, void *to, int64_t count, drs_error *err)
{
    (void)err;
    drs_queue_call(queue, transform, &(call){fft, from, to, count}, sizeof(call));
    return DRS_OK;
}

const drs_fft_library drs_cpu_fft = {.create = create, .destroy = destroy, .run = run};
