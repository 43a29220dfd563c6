/* All inline PTX, each piece behind a check of the architecture. */
#pragma once

static __device__ __forceinline__ char *dynamic_shared()
{
    extern __shared__ __align__(128) char block_memory[];
    return block_memory;
}

static __device__ __forceinline__ void copy_async_16(void *shared, const void *global)
{
#if __CUDA_ARCH__ >= 800
    const unsigned address = (unsigned)__cvta_generic_to_shared(shared);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global) : "memory");
#else
    *(int4 *)shared = __ldg((const int4 *)global);
#endif
}

static __device__ __forceinline__ void copy_async_commit()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Returns when at most PENDING of this thread's committed groups of copies are unfinished. */
template <int PENDING> static __device__ __forceinline__ void copy_async_wait()
{
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

static __device__ __forceinline__ void prefetch_l2(const void *global)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}
