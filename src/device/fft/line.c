/* KISS FFT takes time n p for a prime factor p. So a length with a large one becomes a convolution, by Bluestein's
 * identity 2 j k = j^2 + k^2 - (k - j)^2, which is done with transforms of a length that has only small factors. */
#include "device/fft/line.h"

#include "base/memory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_QUICK_FACTOR = 5,
    LARGEST_DIRECT_FACTOR = 31
};

static bool has_factors_up_to(int64_t number, int largest)
{
    for (int factor = 2; factor <= largest; factor++)
        while (number % factor == 0)
            number /= factor;
    return number == 1;
}

static void make_chirp(drs_line_fft *fft)
{
    const int64_t length = fft->length, padded = fft->padded;
    fft->chirp = drs_allocate((size_t)length, sizeof *fft->chirp);
    fft->filter = drs_allocate((size_t)padded, sizeof *fft->filter);
    for (int64_t j = 0; j < length; j++) {
        const double angle = M_PI * (double)(j * j % (2 * length)) / (double)length;
        fft->chirp[j] = cos(angle) - I * sin(angle);
        fft->work[j] = fft->work[(padded - j) % padded] = conj(fft->chirp[j]) / (double)padded;
    }
    drs_kiss_run(fft->kiss, fft->work, fft->filter);
}

drs_status drs_line_fft_create(int64_t length, drs_line_fft *out, drs_error *err)
{
    *out = (drs_line_fft){.length = length, .padded = length};
    if (!has_factors_up_to(length, LARGEST_DIRECT_FACTOR))
        for (out->padded = 2 * length - 1; !has_factors_up_to(out->padded, LARGEST_QUICK_FACTOR);)
            out->padded++;
    out->kiss = drs_kiss_create((size_t)out->padded);
    if (!out->kiss)
        return DRS_FAIL(err, DRS_FAILED, "there is no memory for a transform of %" PRId64 " cells", length);
    out->work = drs_allocate(2 * (size_t)out->padded, sizeof *out->work);
    if (out->padded > length)
        make_chirp(out);
    return DRS_OK;
}

void drs_line_fft_release(drs_line_fft *fft)
{
    drs_kiss_destroy(fft->kiss);
    free(fft->work);
    free(fft->chirp);
    free(fft->filter);
}

void drs_line_fft_run(const drs_line_fft *fft, double complex *line)
{
    double complex *first = fft->work, *second = fft->work + fft->padded;
    if (!fft->chirp) {
        drs_kiss_run(fft->kiss, line, first);
        memcpy(line, first, (size_t)fft->length * sizeof *line);
        return;
    }
    for (int64_t j = 0; j < fft->padded; j++)
        first[j] = j < fft->length ? line[j] * fft->chirp[j] : 0;
    drs_kiss_run(fft->kiss, first, second);
    for (int64_t k = 0; k < fft->padded; k++) /* conjugates on both sides make the next transform an inverse */
        second[k] = conj(second[k] * fft->filter[k]);
    drs_kiss_run(fft->kiss, second, first);
    for (int64_t k = 0; k < fft->length; k++)
        line[k] = conj(first[k]) * fft->chirp[k];
}
