/* The parts of the stand-in driver. All work is done by the time the call that queues it returns. */
#ifndef SHIM_H
#define SHIM_H

#include <cuda.h>
#include <stdbool.h>

enum {
    SHIM_MAX_GPUS = 8,
    SHIM_MAX_THREADS = 1024,
    SHIM_DEFAULT_SHARED_BYTES = 48 << 10,
    SHIM_MAX_SHARED_BYTES = 227 << 10,
    SHIM_POISON = 0xff /* bytes that make a NaN in either precision */
};

struct CUctx_st {
    int users;
    size_t used_bytes;
    bool reaches[SHIM_MAX_GPUS];
};

struct CUstream_st {
    CUcontext context;
};

/* Reports what a real GPU would punish with a fault, a hang or wrong numbers, and ends the process. */
_Noreturn void shim_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The number in the environment variable, if it is set. */
long long shim_setting(const char *name, long long otherwise);

CUcontext shim_current_context(void);
int shim_current_gpu(void);
/* Fails unless the context is the current one. */
void shim_require_current(CUcontext context, const char *what);
/* Whether kernels of the current context may use the memory of `owner`. */
bool shim_reaches(CUcontext owner);

/* Device memory is closed to the host except while this holds it open, and then only what the current context reaches.
 */
void shim_expose_memory(bool open);
/* Whether the address lies in or near a device allocation, or in pinned memory. */
bool shim_is_known(const void *address);
/* `bytes`, a multiple of the page size, between ranges that fault. */
char *shim_map_guarded(size_t bytes);

typedef struct {
    const char *name;
    void (*entry)(const void *parameters);
    const void *parameters;
    unsigned blocks, threads;
    size_t dynamic_bytes;
    char *static_shared;
    size_t static_bytes;
} shim_grid;

void shim_run_grid(const shim_grid *launched);

#endif
