/* Builds GPU kernels with NVRTC, loaded at run time. It makes cubins, which unlike PTX load under any driver of the
 * same or a later major version. */
#include "kernel/compile/compilers.h"

#ifdef DRS_HAVE_CUDA

#include "base/memory.h"
#include "device/toolkit.h"

#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTIONS(X)                                                                                                   \
    X(nvrtcVersion)                                                                                                    \
    X(nvrtcGetNumSupportedArchs)                                                                                       \
    X(nvrtcGetSupportedArchs)                                                                                          \
    X(nvrtcGetErrorString)                                                                                             \
    X(nvrtcCreateProgram)                                                                                              \
    X(nvrtcDestroyProgram)                                                                                             \
    X(nvrtcCompileProgram)                                                                                             \
    X(nvrtcGetProgramLogSize)                                                                                          \
    X(nvrtcGetProgramLog)                                                                                              \
    X(nvrtcGetCUBINSize)                                                                                               \
    X(nvrtcGetCUBIN)

enum {
    NEWEST_MAJOR = 13,
    OLDEST_MAJOR = 12
};

typedef struct {
#define DECLARE(name) __typeof__(name) *(name);
    FUNCTIONS(DECLARE)
#undef DECLARE
    int major, minor;
    char path[PATH_MAX]; /* past any links, so that its name ends in the whole version */
} nvrtc_library;

static bool bind_functions(void *library, nvrtc_library *out)
{
    bool complete = true;
#define BIND(name) complete &= (out->name = (__typeof__(name) *)dlsym(library, #name)) != NULL;
    FUNCTIONS(BIND)
#undef BIND
    return complete && out->nvrtcVersion(&out->major, &out->minor) == NVRTC_SUCCESS;
}

/* The library stays loaded. */
static bool open_library(const char *name, nvrtc_library *out)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    Dl_info file;
    return library && bind_functions(library, out) && dladdr((void *)out->nvrtcVersion, &file) &&
           realpath(file.dli_fname, out->path);
}

/* NVRTC asks for its companion by name, which finds nothing outside the loader's path. */
static void open_builtins(const nvrtc_library *nvrtc)
{
    char *path = drs_format("%.*slibnvrtc-builtins.so.%d.%d", (int)(basename(nvrtc->path) - nvrtc->path), nvrtc->path,
                            nvrtc->major, nvrtc->minor);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
}

static bool supports(const nvrtc_library *nvrtc, int architecture)
{
    int count = 0;
    nvrtc->nvrtcGetNumSupportedArchs(&count);
    int *architectures = drs_allocate((size_t)count, sizeof *architectures);
    nvrtc->nvrtcGetSupportedArchs(architectures);
    bool found = false;
    for (int i = 0; i < count; i++)
        found |= architectures[i] == architecture;
    free(architectures);
    return found;
}

/* The newest that both the driver and the GPU accept. A target that is only described has no driver. */
static drs_status open_for(const drs_device_traits *target, nvrtc_library *out, drs_error *err)
{
    const int driver_major = target->driver_version / 1000;
    const int newest = driver_major >= OLDEST_MAJOR && driver_major < NEWEST_MAJOR ? driver_major : NEWEST_MAJOR;
    drs_error_set(err, "libnvrtc.so.%d was not found: install the CUDA %d toolkit, or set CUDA_HOME to its folder",
                  newest, newest);
    bool found = false;
    for (int major = newest; major >= OLDEST_MAJOR && !found; major--) {
        char *names = drs_toolkit_libraries("nvrtc", major);
        for (char *rest = names, *name; !found && (name = strsep(&rest, ":"));) {
            if (!open_library(name, out))
                continue;
            found = supports(out, target->architecture);
            if (!found)
                drs_error_set(
                    err, "NVRTC %d.%d cannot compile for sm_%d: set CUDA_HOME to a CUDA toolkit that supports this GPU",
                    out->major, out->minor, target->architecture);
        }
        free(names);
    }
    if (found)
        open_builtins(out);
    return found ? DRS_OK : DRS_FAILED;
}

typedef struct {
    char architecture[32];
    const char *items[8];
    int count;
} option_list;

static void choose_options(const nvrtc_library *nvrtc, const drs_device_traits *target, option_list *out)
{
    *out = (option_list){.items = {out->architecture, "-std=c++17", "--fmad=false", "-lineinfo", "--ptxas-options=-v"}};
    snprintf(out->architecture, sizeof out->architecture, "-arch=sm_%d", target->architecture);
    while (out->items[out->count])
        out->count++;
    /* A hit in the driver's cache, which NVRTC uses since 12.9, comes without the report on registers. */
    if (100 * nvrtc->major + nvrtc->minor >= 1209)
        out->items[out->count++] = "--no-cache";
}

static drs_status identify(const drs_device_traits *target, char **signature, drs_error *err)
{
    nvrtc_library nvrtc;
    const drs_status status = open_for(target, &nvrtc, err);
    if (status != DRS_OK)
        return status;
    option_list options;
    choose_options(&nvrtc, target, &options);
    *signature = drs_format("NVRTC %d.%d, %s", nvrtc.major, nvrtc.minor, basename(nvrtc.path));
    for (int i = 0; i < options.count; i++) {
        char *shorter = *signature;
        *signature = drs_format("%s %s", shorter, options.items[i]);
        free(shorter);
    }
    return DRS_OK;
}

/* The greatest number that stands just before `unit`, as in "Used 64 registers" or "8 bytes spill stores". */
static int greatest_before(const char *log, const char *unit)
{
    long greatest = 0;
    for (const char *found = strstr(log, unit); found; found = strstr(found + 1, unit)) {
        const char *digits = found;
        while (digits > log && digits[-1] >= '0' && digits[-1] <= '9')
            digits--;
        const long number = digits < found ? strtol(digits, NULL, 10) : 0;
        greatest = number > greatest ? number : greatest;
    }
    return (int)greatest;
}

static char *read_log(const nvrtc_library *nvrtc, nvrtcProgram program)
{
    size_t bytes = 0;
    nvrtc->nvrtcGetProgramLogSize(program, &bytes);
    char *log = drs_allocate(bytes + 1, 1);
    nvrtc->nvrtcGetProgramLog(program, log);
    return log;
}

static drs_status build(const nvrtc_library *nvrtc, nvrtcProgram program, const drs_device_traits *target,
                        drs_image *out, drs_error *err)
{
    option_list options;
    choose_options(nvrtc, target, &options);
    nvrtcResult result = nvrtc->nvrtcCompileProgram(program, options.count, options.items);
    char *log = read_log(nvrtc, program);
    drs_image image = {.registers = greatest_before(log, " registers"),
                       .spill_bytes = greatest_before(log, " bytes spill stores")};
    if (result == NVRTC_SUCCESS)
        result = nvrtc->nvrtcGetCUBINSize(program, &image.bytes);
    image.data = drs_allocate(image.bytes, 1);
    if (result == NVRTC_SUCCESS)
        result = nvrtc->nvrtcGetCUBIN(program, image.data);
    if (result == NVRTC_SUCCESS) {
        *out = image;
    } else {
        drs_error_set(err, "NVRTC could not compile a kernel for sm_%d (%s):\n%s", target->architecture,
                      nvrtc->nvrtcGetErrorString(result), log);
        free(image.data);
    }
    free(log);
    return result == NVRTC_SUCCESS ? DRS_OK : DRS_FAILED;
}

static drs_status compile(const drs_device_traits *target, const drs_source_file *files, int file_count, drs_image *out,
                          drs_error *err)
{
    nvrtc_library nvrtc;
    drs_status status = open_for(target, &nvrtc, err);
    if (status != DRS_OK)
        return status;
    const char **texts = drs_allocate(2 * (size_t)file_count, sizeof *texts), **names = texts + file_count;
    for (int i = 0; i < file_count; i++) {
        texts[i] = files[i].text;
        names[i] = files[i].name;
    }
    nvrtcProgram program = NULL;
    const nvrtcResult result =
        nvrtc.nvrtcCreateProgram(&program, texts[0], names[0], file_count - 1, texts + 1, names + 1);
    free(texts);
    if (result != NVRTC_SUCCESS)
        return DRS_FAIL(err, DRS_FAILED, "NVRTC could not read a kernel: %s", nvrtc.nvrtcGetErrorString(result));
    status = build(&nvrtc, program, target, out, err);
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}

const drs_compiler drs_compiler_nvrtc = {.identify = identify, .compile = compile};

#else

static drs_status identify(const drs_device_traits *target, char **signature, drs_error *err)
{
    (void)signature;
    return DRS_FAIL(err, DRS_FAILED, "this drsolve was built without the CUDA toolkit, so it cannot compile for sm_%d",
                    target->architecture);
}

const drs_compiler drs_compiler_nvrtc = {.identify = identify}; /* nothing is compiled unless that succeeds */

#endif
