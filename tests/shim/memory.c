/* Device memory, pinned memory and copies. Allocations start as NaNs and lie between guards, by turns flush with the
 * one before and the one after. */
#include "shim.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    GUARD_BYTES = 16 << 20,
    ALIGNMENT = 256
};

typedef struct range {
    char *start;
    size_t bytes;
    char *pages; /* the rest is for device memory only */
    size_t page_bytes;
    CUcontext owner;
    int file; /* 0 unless it has been exported */
    LIST_ENTRY(range) link;
} range;

static LIST_HEAD(range_list, range) allocations, pins;

static size_t memory_bytes(void)
{
    return (size_t)shim_setting("DRSOLVE_SHIM_MEMORY", 4LL << 30);
}

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

/* A range of the list that overlaps these bytes, or NULL. */
static range *find(const struct range_list *list, const char *start, size_t bytes)
{
    range *found = LIST_FIRST(list);
    while (found && (start >= found->start + found->bytes || start + bytes <= found->start))
        found = LIST_NEXT(found, link);
    return found;
}

static void add(struct range_list *list, range contents)
{
    range *added = malloc(sizeof *added);
    *added = contents;
    LIST_INSERT_HEAD(list, added, link);
}

static void expose(const range *allocation, bool open)
{
    if (allocation)
        mprotect(allocation->pages, allocation->page_bytes, open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

char *shim_map_guarded(size_t bytes)
{
    char *all =
        mmap(NULL, bytes + (size_t)2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (all == MAP_FAILED || mprotect(all + GUARD_BYTES, bytes, PROT_READ | PROT_WRITE) != 0)
        shim_fail("cannot map %zu bytes", bytes);
    return all + GUARD_BYTES;
}

void shim_expose_memory(bool open)
{
    for (const range *allocation = LIST_FIRST(&allocations); allocation; allocation = LIST_NEXT(allocation, link))
        if (shim_reaches(allocation->owner))
            expose(allocation, open);
}

bool shim_is_known(const void *address)
{
    const char *place = address;
    return find(&allocations, place - GUARD_BYTES, (size_t)2 * GUARD_BYTES) || find(&pins, place - 1, 2);
}

CUresult cuMemGetInfo(size_t *free, size_t *total)
{
    *total = memory_bytes();
    *free = *total - shim_current_context()->used_bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    static unsigned count;
    CUcontext context = shim_current_context();
    if (bytesize == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (bytesize > memory_bytes() - context->used_bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    context->used_bytes += bytesize;
    range made = {.bytes = bytesize, .page_bytes = round_up(bytesize, PAGE_BYTES), .owner = context};
    made.pages = shim_map_guarded(made.page_bytes);
    made.start = made.pages + (count++ % 2 ? 0 : made.page_bytes - round_up(bytesize, ALIGNMENT));
    memset(made.pages, SHIM_POISON, made.page_bytes);
    expose(&made, false);
    add(&allocations, made);
    *dptr = (uintptr_t)made.start;
    return CUDA_SUCCESS;
}

static void check_untouched(const range *allocation, const char *start, const char *end)
{
    for (const char *at = start; at < end; at++)
        if (*at != (char)SHIM_POISON)
            shim_fail("a kernel wrote byte %td of an allocation of %zu", at - allocation->start, allocation->bytes);
}

static range *allocation_at(CUdeviceptr address)
{
    range *allocation = find(&allocations, (char *)address, 1);
    if (!allocation || allocation->start != (char *)address)
        shim_fail("%p is not an allocation", (void *)address);
    return allocation;
}

static void unmap(range *allocation)
{
    munmap(allocation->pages - GUARD_BYTES, allocation->page_bytes + (size_t)2 * GUARD_BYTES);
    if (allocation->file)
        close(allocation->file);
    LIST_REMOVE(allocation, link);
    free(allocation);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    range *allocation = allocation_at(dptr);
    expose(allocation, true);
    check_untouched(allocation, allocation->pages, allocation->start);
    check_untouched(allocation, allocation->start + allocation->bytes, allocation->pages + allocation->page_bytes);
    if (allocation->file) /* for any process that still reads it */
        memset(allocation->pages, SHIM_POISON, allocation->page_bytes);
    allocation->owner->used_bytes -= allocation->bytes;
    unmap(allocation);
    return CUDA_SUCCESS;
}

/* Exporting moves an allocation into a file in memory, which other processes open through /proc. */
typedef struct {
    int process, file, gpu;
    size_t offset, bytes, page_bytes;
} exported;

static bool map_file(const range *allocation, int file)
{
    return mmap(allocation->pages, allocation->page_bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr)
{
    range *allocation = allocation_at(dptr);
    shim_require_current(allocation->owner, "memory");
    if (!allocation->file) {
        allocation->file = memfd_create("shim-memory", MFD_CLOEXEC);
        expose(allocation, true);
        if (write(allocation->file, allocation->pages, allocation->page_bytes) != (ssize_t)allocation->page_bytes ||
            !map_file(allocation, allocation->file))
            shim_fail("cannot share %zu bytes", allocation->bytes);
    }
    const exported block = {.process = getpid(),
                            .file = allocation->file,
                            .gpu = shim_current_gpu(),
                            .offset = (size_t)(allocation->start - allocation->pages),
                            .bytes = allocation->bytes,
                            .page_bytes = allocation->page_bytes};
    memcpy(pHandle, &block, sizeof block);
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned Flags)
{
    (void)Flags;
    exported block;
    memcpy(&block, &handle, sizeof block);
    if (block.process == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (block.gpu / 2 != shim_current_gpu() / 2 || !shim_setting("DRSOLVE_SHIM_IPC", 1))
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", block.process, block.file);
    const int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return CUDA_ERROR_INVALID_VALUE;
    range made = {.bytes = block.bytes,
                  .pages = shim_map_guarded(block.page_bytes),
                  .page_bytes = block.page_bytes,
                  .owner = shim_current_context()};
    made.start = made.pages + block.offset;
    if (!map_file(&made, file))
        shim_fail("cannot map %s", path);
    close(file);
    add(&allocations, made);
    *pdptr = (uintptr_t)made.start;
    return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr)
{
    unmap(allocation_at(dptr));
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *p, size_t bytesize, unsigned Flags)
{
    (void)Flags;
    shim_current_context();
    if (find(&pins, p, bytesize))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    add(&pins, (range){.start = p, .bytes = bytesize});
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *p)
{
    range *pin = find(&pins, p, 1);
    if (!pin || pin->start != p)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    if (msync(p, pin->bytes, MS_ASYNC) != 0)
        shim_fail("%p was pinned off a page boundary, or unmapped while pinned", p);
    LIST_REMOVE(pin, link);
    free(pin);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned Flags)
{
    (void)Flags;
    *pdptr = (uintptr_t)p;
    return find(&pins, p, 1) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* The allocation that holds the bytes, or NULL for host memory. */
static const range *holder(const char *start, size_t bytes)
{
    const range *allocation = find(&allocations, start, bytes);
    const range *found = allocation ? allocation : find(&pins, start, bytes);
    if (found && (start < found->start || start + bytes > found->start + found->bytes))
        shim_fail("a copy covers bytes %td to %td of %zu", start - found->start, start + bytes - found->start,
                  found->bytes);
    return allocation;
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream)
{
    shim_require_current(hStream->context, "stream");
    const range *target = holder((char *)dst, ByteCount), *source = holder((char *)src, ByteCount);
    if (dst < src + ByteCount && src < dst + ByteCount)
        shim_fail("a copy overlaps itself");
    expose(target, true);
    expose(source, true);
    memcpy((void *)dst, (void *)src, ByteCount);
    expose(target, false);
    expose(source, false);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    shim_require_current(hStream->context, "stream");
    if (!shim_is_known((void *)dstDevice))
        return CUDA_ERROR_INVALID_VALUE;
    const range *target = holder((char *)dstDevice, N);
    expose(target, true);
    memset((void *)dstDevice, uc, N);
    expose(target, false);
    return CUDA_SUCCESS;
}
