/* Modules and launches. An image is its size in 8 bytes, then a shared object from nvrtc.c. */
#include "shim.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    MAX_PARAMETER_BYTES = 32764,
    PARAMETER_ROOM_BYTES = 32768
};

struct CUfunc_st {
    CUmodule module;
    char *name;
    void *entry;
    size_t granted_bytes; /* of dynamic shared memory */
    CUfunction next;
};

struct CUmod_st {
    CUcontext context;
    int descriptor;
    void *library;
    char *static_shared;
    size_t static_bytes;
    CUfunction functions;
};

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    uint64_t bytes = 0;
    memcpy(&bytes, image, sizeof bytes);
    const char *object = (const char *)image + sizeof bytes;
    if (memcmp(object, "\177ELF", 4) != 0)
        return CUDA_ERROR_INVALID_IMAGE;
    const int descriptor = memfd_create("shim-kernel", MFD_CLOEXEC);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    void *library = write(descriptor, object, bytes) == (ssize_t)bytes ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library)
        shim_fail("cannot load a module: %s", dlerror());
    char *const *bounds = dlsym(library, "shim_static_shared");
    *module = malloc(sizeof **module);
    **module = (struct CUmod_st){.context = shim_current_context(),
                                 .descriptor = descriptor,
                                 .library = library,
                                 .static_shared = bounds[0],
                                 .static_bytes = (size_t)(bounds[1] - bounds[0])};
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod)
{
    for (CUfunction function = hmod->functions, next; function; function = next) {
        next = function->next;
        free(function->name);
        free(function);
    }
    dlclose(hmod->library);
    close(hmod->descriptor);
    free(hmod);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    void *entry = dlsym(hmod->library, name);
    if (!entry)
        return CUDA_ERROR_NOT_FOUND;
    *hfunc = malloc(sizeof **hfunc);
    **hfunc = (struct CUfunc_st){.module = hmod,
                                 .name = strdup(name),
                                 .entry = entry,
                                 .granted_bytes = SHIM_DEFAULT_SHARED_BYTES - hmod->static_bytes,
                                 .next = hmod->functions};
    hmod->functions = *hfunc;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value)
{
    if (attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 ||
        (size_t)value + hfunc->module->static_bytes > SHIM_MAX_SHARED_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    hfunc->granted_bytes = (size_t)value;
    return CUDA_SUCCESS;
}

/* A kernel here could read any host memory, so the check is on the pointers that it is given: every word that is a
 * mapped address in the top half of user space. Below that, a pair of ints can point into AddressSanitizer's shadow. */
static void check_pointers(const char *name, const char *parameters, size_t bytes)
{
    for (size_t offset = 0; offset + sizeof(char *) <= bytes; offset += sizeof(char *)) {
        char *word = NULL;
        memcpy(&word, parameters + offset, sizeof word);
        if ((uintptr_t)word >> 46 == 1 && !shim_is_known(word) &&
            msync(word - (uintptr_t)word % PAGE_BYTES, 1, MS_ASYNC) == 0)
            shim_fail("%s: the word at byte %zu of its parameters points to host memory that is not pinned", name,
                      offset);
    }
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra)
{
    static char *parameter_page;
    if (kernelParams || extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE ||
        config->gridDimY * config->gridDimZ * config->blockDimY * config->blockDimZ != 1)
        shim_fail("only launches of one dimension, with a parameter buffer, are supported");
    shim_require_current(config->hStream->context, "stream");
    shim_require_current(f->module->context, "function");
    const size_t bytes = *(const size_t *)extra[3];
    if (config->gridDimX < 1 || config->gridDimX > INT32_MAX || config->blockDimX < 1 ||
        config->blockDimX > SHIM_MAX_THREADS || config->sharedMemBytes > f->granted_bytes ||
        bytes > MAX_PARAMETER_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    check_pointers(f->name, extra[1], bytes);
    if (!parameter_page)
        parameter_page = shim_map_guarded(PARAMETER_ROOM_BYTES);

    shim_expose_memory(true);
    shim_run_grid(&(shim_grid){
        .name = f->name,
        .entry = (void (*)(const void *))f->entry,
        .parameters = memcpy(parameter_page + (PARAMETER_ROOM_BYTES - bytes) / 16 * 16, extra[1], bytes),
        .blocks = config->gridDimX,
        .threads = config->blockDimX,
        .dynamic_bytes = config->sharedMemBytes,
        .static_shared = f->module->static_shared,
        .static_bytes = f->module->static_bytes,
    });
    shim_expose_memory(false);
    return CUDA_SUCCESS;
}
