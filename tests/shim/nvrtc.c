/* Stands in for NVRTC: compiles CUDA source for the CPU with g++, into an image for the stand-in driver. */
#include "base/child.h"
#include "base/host_files.h"
#include "base/memory.h"

#include <nvrtc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct _nvrtcProgram {
    drs_arena arena;
    int count;
    char **names, **texts;
    const char *log;
    char *object;
    size_t object_bytes;
};

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    *major = 13;
    *minor = 1000 + SHIM_DIGEST; /* no real version shares its cached images */
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *numArchs)
{
    *numArchs = 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *supportedArchs)
{
    *supportedArchs = 90;
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result)
{
    return result == NVRTC_SUCCESS ? "success" : "the shim's g++ failed";
}

/* Turns each `__grid_constant__ TYPE NAME` into `TYPE &NAME`, so that the driver can call any kernel with a pointer. */
static void pass_by_reference(char *text)
{
    const char *const word = "__grid_constant__";
    for (char *found = text; (found = strstr(found, word));) {
        memset(found, ' ', strlen(word));
        char *blank = strchr(found, ')');
        while (blank && *blank != ' ')
            blank--;
        if (blank)
            *blank = '&';
    }
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name, int numHeaders,
                               const char *const *headers, const char *const *includeNames)
{
    nvrtcProgram program = *prog = drs_allocate(1, sizeof *program);
    program->log = "";
    program->names = drs_arena_allocate(&program->arena, (size_t)numHeaders + 1, sizeof(char *));
    program->texts = drs_arena_allocate(&program->arena, (size_t)numHeaders + 1, sizeof(char *));
    for (int i = -1; i < numHeaders; i++) {
        if (i >= 0 && strcmp(includeNames[i], "hardware.cuh") == 0)
            continue; /* the one in SHIM_HEADERS is found instead */
        program->names[program->count] = drs_arena_adopt(&program->arena, strdup(i < 0 ? name : includeNames[i]));
        program->texts[program->count] = drs_arena_adopt(&program->arena, strdup(i < 0 ? src : headers[i]));
        pass_by_reference(program->texts[program->count++]);
    }
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog)
{
    drs_arena_release(&(*prog)->arena);
    free(*prog);
    *prog = NULL;
    return NVRTC_SUCCESS;
}

static char *path_in(nvrtcProgram program, const char *folder, const char *name)
{
    return drs_arena_adopt(&program->arena, drs_format("%s/%s", folder, name));
}

/* A GPU faults on a misaligned access, which the CPU would let pass. */
static bool run_compiler(nvrtcProgram program, const char *source, const char *object, bool debug)
{
    /* clang-format off */
    const char *const command[] = {
        "g++", "-std=c++17", "-Og", "-march=native", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing",
        "-fsanitize=alignment,bounds", "-fno-sanitize-recover=all", debug ? "-g" : "-fsanitize-undefined-trap-on-error",
        "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-gnu-unique", "-fvisibility=hidden",
        "-nostdinc", "-I", SHIM_HEADERS, "-include", "cuda_language.cuh", "-D__CUDA_ARCH__=900", "-w", "-pipe",
        "-fPIC", "-shared", "-nostartfiles", "-Wl,--as-needed", "-o", object, "-x", "c++", source, "-x", "none",
        SHIM_DRIVER, NULL};
    /* clang-format on */
    char *log = NULL;
    const bool compiled = drs_child_run(command, &log);
    program->log = drs_arena_adopt(&program->arena, log);
    if (compiled) {
        program->log = "0 bytes spill stores; Used 64 registers";
        program->object = drs_arena_adopt(&program->arena, drs_read_file(object, &program->object_bytes));
    }
    return program->object != NULL;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options)
{
    (void)numOptions, (void)options;
    const bool debug = getenv("DRSOLVE_SHIM_DEBUG") != NULL; /* which keeps the source for a debugger */
    char folder[] = "/tmp/drsolve-shim-XXXXXX";
    bool good = mkdtemp(folder) != NULL;
    const char *object = path_in(prog, folder, "kernel.so");
    for (int i = 0; i < prog->count && good; i++)
        good = drs_write_file(path_in(prog, folder, prog->names[i]), prog->texts[i], strlen(prog->texts[i]));
    good = good && run_compiler(prog, path_in(prog, folder, prog->names[0]), object, debug);
    unlink(object);
    for (int i = 0; i < prog->count && !debug; i++)
        unlink(path_in(prog, folder, prog->names[i]));
    rmdir(folder);
    return good ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet)
{
    *logSizeRet = strlen(prog->log) + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log)
{
    memcpy(log, prog->log, strlen(prog->log) + 1);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet)
{
    *cubinSizeRet = sizeof(uint64_t) + prog->object_bytes;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin)
{
    const uint64_t bytes = prog->object_bytes;
    memcpy(cubin, &bytes, sizeof bytes);
    memcpy(cubin + sizeof bytes, prog->object, bytes);
    return NVRTC_SUCCESS;
}
