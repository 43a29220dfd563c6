/* What the stand-in driver offers to the kernels that it runs. Plain C, with no includes. */
#ifndef SHIM_RUNTIME_H
#define SHIM_RUNTIME_H

typedef struct {
    unsigned x, y, z;
} shim_index;

extern shim_index threadIdx, blockIdx, blockDim, gridDim;

/* Threads that meet must come from the same source line. */
void shim_meet_block(int line);
/* Returns the value that each lane gave, or 0 for a lane that has ended. */
const unsigned long long *shim_meet_warp(unsigned mask, unsigned long long value, int line);

char *shim_dynamic_shared(void);

/* The destination holds NaNs until a wait covers the copy's group. */
void shim_copy_async(void *shared, const void *global);
void shim_copy_commit(void);
void shim_copy_wait(int pending_groups);

#endif
