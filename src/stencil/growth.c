#include "stencil/growth.h"

#include "base/memory.h"
#include "stencil/spectrum.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Wavenumbers from 0 to pi: on each axis of the lattice, and along the diagonal, where most schemes fail first. */
enum {
    LATTICE_STEPS = 4,
    DIAGONAL_STEPS = 96
};

typedef struct {
    const drs_weights *step;
    int unknowns;
    double complex *symbols; /* for each array, its amplitude per amplitude of each unknown */
    double complex *matrix;
    double complex *phases[DRS_AXES]; /* by offset + reach */
} analysis;

static double complex *symbol_of(const analysis *self, int array)
{
    return &self->symbols[(size_t)array * self->unknowns];
}

static void find_symbol(const analysis *self, int index)
{
    const drs_array_weights *array = &self->step->arrays[index];
    double complex *symbol = symbol_of(self, index);
    for (int u = 0; u < self->unknowns; u++)
        symbol[u] = 0;
    for (int t = 0; t < array->tap_count; t++) {
        const drs_node *tap = &self->step->graph->nodes[array->taps[t]];
        double complex factor = array->weights[t];
        for (int axis = 0; axis < DRS_AXES; axis++)
            if (tap->offset[axis])
                factor *= self->phases[axis][tap->offset[axis] + self->step->program->reach[axis]];
        for (int u = 0; u < self->unknowns; u++)
            symbol[u] += factor * symbol_of(self, tap->slot)[u];
    }
}

static bool is_unknown(const drs_weights *step, int array)
{
    return step->arrays[array].node_count == 0 && step->arrays[array].depends;
}

static void measure_wave(const analysis *self, const double wavenumber[DRS_AXES], drs_growth *growth)
{
    const drs_program *program = self->step->program;
    double length = 0;
    for (int axis = 0; axis < DRS_AXES; axis++) {
        length = hypot(length, wavenumber[axis]);
        for (int offset = -program->reach[axis]; offset <= program->reach[axis]; offset++)
            self->phases[axis][offset + program->reach[axis]] = cexp(I * wavenumber[axis] * offset);
    }
    for (int array = 0; array < program->array_count; array++)
        if (self->step->arrays[array].node_count > 0)
            find_symbol(self, array);
    double complex *row = self->matrix;
    for (int input = 0; input < program->array_count; input++) {
        for (int r = 0; r < program->result_count && is_unknown(self->step, input); r++) {
            if (program->arrays[program->results[r]].field == program->arrays[input].field) {
                memcpy(row, symbol_of(self, program->results[r]), self->unknowns * sizeof *row);
                row += self->unknowns;
            }
        }
    }

    /* fmax passes over NaN, so what cannot be judged raises no alarm. */
    const double rate = log(drs_spectral_radius(self->matrix, self->unknowns));
    growth->any = fmax(growth->any, rate);
    if (length <= M_PI / 2)
        growth->smooth = fmax(growth->smooth, rate);
    if (length == 0)
        growth->uniform = fmax(growth->uniform, rate);
}

static void measure_waves(const analysis *self, const bool varies[DRS_AXES], drs_growth *growth)
{
    /* A wave and its opposite grow alike, so one axis needs no negative wavenumbers. */
    int low[DRS_AXES] = {0};
    int high[DRS_AXES] = {0};
    for (int axis = 0, seen = 0; axis < DRS_AXES; axis++) {
        high[axis] = varies[axis] ? LATTICE_STEPS : 0;
        low[axis] = varies[axis] && seen++ ? 1 - LATTICE_STEPS : 0;
    }
    const double unit = M_PI / LATTICE_STEPS;
    for (int k = low[2]; k <= high[2]; k++)
        for (int j = low[1]; j <= high[1]; j++)
            for (int i = low[0]; i <= high[0]; i++)
                measure_wave(self, (double[]){i * unit, j * unit, k * unit}, growth);
    for (int n = 1; n < DIAGONAL_STEPS; n++) {
        const double each = n * M_PI / DIAGONAL_STEPS;
        measure_wave(self, (double[]){varies[0] * each, varies[1] * each, varies[2] * each}, growth);
    }
}

void drs_growth_measure(const drs_weights *step, const int64_t size[DRS_AXES], drs_growth *growth)
{
    const drs_program *program = step->program;
    analysis self = {.step = step};
    for (int array = 0; array < program->array_count; array++)
        self.unknowns += is_unknown(step, array);
    self.symbols = drs_allocate(program->array_count, self.unknowns * sizeof(double complex));
    self.matrix = drs_allocate(self.unknowns, self.unknowns * sizeof(double complex));
    for (int array = 0, u = 0; array < program->array_count; array++)
        if (is_unknown(step, array))
            symbol_of(&self, array)[u++] = 1;
    bool varies[DRS_AXES];
    for (int axis = 0; axis < DRS_AXES; axis++) {
        varies[axis] = program->reach[axis] > 0 && size[axis] > 1;
        self.phases[axis] = drs_allocate(2 * program->reach[axis] + 1, sizeof(double complex));
    }

    measure_waves(&self, varies, growth);
    for (int axis = 0; axis < DRS_AXES; axis++)
        free(self.phases[axis]);
    free(self.matrix);
    free(self.symbols);
}
