#include "run/reference_spectra.h"

#include "device/fft/line.h"
#include "model/axes.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const drs_grid *grid;
    const drs_spectrum_request *request;
    double complex *numbers; /* one for each cell */
    void *reals;             /* two for each cell of a row */
} workspace;

static void read_result(const workspace *self, const drs_reference *reference, int result)
{
    const int64_t *size = self->grid->size;
    drs_view view = self->request->output->view;
    view.program.results += result;
    view.program.result_count = 1;
    for (int64_t row = 0; row < size[1] * size[2]; row++) {
        const int64_t y = row % size[1], z = row / size[1];
        drs_reference_read(reference, &view, &(drs_box){{0, y, z}, {size[0], y + 1, z + 1}}, self->reals);
        for (int64_t x = 0; x < size[0]; x++)
            self->numbers[row * size[0] + x] = drs_element_at(self->grid->real, self->reals, x);
    }
}

static drs_status transform_along(const workspace *self, int64_t length, int64_t stride, drs_error *err)
{
    drs_line_fft fft;
    const drs_status status = drs_line_fft_create(length, &fft, err);
    double complex *copy = drs_allocate((size_t)length, sizeof *copy);
    for (int64_t line = 0; line < drs_grid_cells(self->grid) / length && status == DRS_OK; line++) {
        double complex *first = self->numbers + line / stride * stride * length + line % stride;
        for (int64_t j = 0; j < length; j++)
            copy[j] = first[j * stride];
        drs_line_fft_run(&fft, copy);
        for (int64_t j = 0; j < length; j++)
            first[j * stride] = copy[j];
    }
    free(copy);
    drs_line_fft_release(&fft);
    return status;
}

static void add_shells(const workspace *self, int result)
{
    const drs_spectrum *spectrum = self->request->output->spectrum;
    for (int64_t cell = 0; cell < drs_grid_cells(self->grid); cell++) {
        double square = 0;
        int64_t rest = cell;
        for (int axis = 0; axis < DRS_AXES; rest /= self->grid->size[axis++]) {
            const int64_t size = self->grid->size[axis], index = rest % size;
            square += pow((double)drs_min(index, size - index) * spectrum->scale[axis], 2);
        }
        const int64_t shell = drs_min((int64_t)(sqrt(square) + 0.5), spectrum->shells - 1);
        self->request->sums[result * spectrum->shells + shell] +=
            creal(self->numbers[cell] * conj(self->numbers[cell]));
    }
}

static drs_status write_whole(const workspace *self, int result, drs_error *err)
{
    const int64_t *size = self->grid->size, width = 2 * (size[0] / 2 + 1);
    drs_status status = DRS_OK;
    for (int64_t row = 0; row < size[1] * size[2] && status == DRS_OK; row++) {
        const int64_t y = row % size[1], z = row / size[1];
        for (int64_t i = 0; i < width; i++)
            drs_real_set(self->grid->real, self->reals, i, ((const double *)(self->numbers + row * size[0]))[i]);
        const drs_box points = {{y * width, 0, z}, {(y + 1) * width, 1, z + 1}};
        status = self->request->take_part(self->request->sink, result, &points, self->reals, err);
    }
    return status;
}

drs_status drs_reference_transform(drs_reference *reference, const drs_grid *grid, const drs_spectrum_request *request,
                                   drs_error *err)
{
    const drs_output *output = request->output;
    const workspace self = {grid, request, calloc((size_t)drs_grid_cells(grid), sizeof(double complex)),
                            drs_allocate(2 * (size_t)grid->size[0], sizeof(double))};
    drs_status status =
        self.numbers ? DRS_OK : DRS_FAIL(err, DRS_FAILED, "the reference interpreter has no memory for a spectrum");
    drs_reference_observe(reference, &output->view, request->step);
    for (int result = 0; result < output->view.program.result_count && status == DRS_OK; result++) {
        read_result(&self, reference, result);
        int64_t stride = 1;
        for (int axis = 0; axis < DRS_AXES && status == DRS_OK; stride *= grid->size[axis++])
            status = transform_along(&self, grid->size[axis], stride, err);
        if (status == DRS_OK && output->spectrum->shells > 0)
            add_shells(&self, result);
        else if (status == DRS_OK)
            status = write_whole(&self, result, err);
    }
    free(self.numbers);
    free(self.reals);
    return status;
}
