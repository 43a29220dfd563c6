/* Takes the place of src/kernel/templates/hardware.cuh. */
#pragma once

inline char *dynamic_shared()
{
    return shim_dynamic_shared();
}

inline void copy_async_16(void *shared, const void *global)
{
    shim_copy_async(shared, global);
}

inline void copy_async_commit()
{
    shim_copy_commit();
}

template <int PENDING> inline void copy_async_wait()
{
    shim_copy_wait(PENDING);
}

inline void prefetch_l2(const void *)
{
}
