#include "device/fft/kiss.h"

#include <kissfft/kissfft.hh>
#include <memory>

struct drs_kiss : kissfft<double> {
    using kissfft::kissfft;
};

drs_kiss *drs_kiss_create(size_t length)
{
    try {
        std::unique_ptr<drs_kiss> kiss(new drs_kiss(length, false));
        std::vector<drs_kiss::cpx_t> zeros(2 * length);
        kiss->transform(&zeros[0], &zeros[length]); /* only the first transform allocates */
        return kiss.release();
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

void drs_kiss_destroy(drs_kiss *kiss)
{
    delete kiss;
}

void drs_kiss_run(const drs_kiss *kiss, const void *from, void *to)
{
    kiss->transform(static_cast<const drs_kiss::cpx_t *>(from), static_cast<drs_kiss::cpx_t *>(to));
}
