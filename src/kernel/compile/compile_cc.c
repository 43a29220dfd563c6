/* Builds CPU kernels with the system's C compiler, in a private temporary folder. */
#include "base/child.h"
#include "base/host.h"
#include "base/host_files.h"
#include "base/memory.h"
#include "kernel/compile/compilers.h"

#include <dlfcn.h>
#include <errno.h>
#include <sleef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __x86_64__
/* Tuned for AMD, GCC parks pointers in vector registers, and fetching them takes the place of arithmetic. */
#define TARGET_FLAGS "-march=native", "-mtune=generic", "-mprefer-vector-width=512"
#else
#define TARGET_FLAGS "-mcpu=native"
#endif

/* None of these changes a result. Anything from -ffast-math would. The parameter keeps GCC from moving a call
 * into the arm of a `where` that uses it, where it could not be vectorised. */
#define FLAGS                                                                                                          \
    "-std=gnu11", "-O3", TARGET_FLAGS, "-fopenmp", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math",       \
        "--param=sink-frequency-threshold=0", "-fPIC", "-shared", "-pipe"

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static const char *program(void)
{
    return variable_or("DRSOLVE_CC", "cc");
}

/* The file that this process has loaded, which needs no development package to be found. */
static const char *sleef_library(void)
{
    Dl_info found = {.dli_fname = "-lsleef"};
    dladdr((const void *)Sleef_cinz_expd1_u10purec, &found);
    return found.dli_fname;
}

/* The path, size and date of the file that the name runs. Wrappers that add options all print the same version. */
static char *describe_file(const char *name, drs_arena *arena)
{
    const bool is_path = strchr(name, '/') != NULL;
    char *folders = drs_arena_adopt(arena, drs_format("%s", is_path ? "" : variable_or("PATH", "/bin:/usr/bin")));
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        const char *path = drs_arena_adopt(arena, drs_format("%s%s%s", folder, *folder ? "/" : "", name));
        struct stat file;
        if (access(path, X_OK) == 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode))
            return drs_format("%s, %lld bytes of %lld.%09ld", path, (long long)file.st_size,
                              (long long)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
    }
    return drs_format("%s", name);
}

static drs_status identify(const drs_device_traits *target, char **signature, drs_error *err)
{
    (void)target;
    static const char *const flags[] = {FLAGS};
    static const char *const facts[] = {"model name", "flags", "CPU part", "Features"}; /* x86, then Arm */
    drs_arena arena = {0};
    char *text = NULL;
    if (!drs_child_run((const char *[]){program(), "--version", NULL}, &text)) {
        drs_error_set(err, "the cpu backend needs a C compiler: install gcc, or name one in DRSOLVE_CC (%.*s)",
                      (int)strcspn(text, "\n"), *text ? text : program());
        free(text);
        return DRS_FAILED;
    }
    text[strcspn(text, "\n")] = '\0';
    const char *file = drs_arena_adopt(&arena, describe_file(program(), &arena));
    text = drs_format("%s; %s; %s;", (char *)drs_arena_adopt(&arena, text), file, sleef_library());
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        text = drs_format("%s %s", (char *)drs_arena_adopt(&arena, text), flags[i]);
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++) {
        const char *fact = drs_arena_adopt(&arena, drs_host_processor_fact(facts[i]));
        if (*fact)
            text = drs_format("%s; %s", (char *)drs_arena_adopt(&arena, text), fact);
    }
    drs_arena_release(&arena);
    *signature = text;
    return DRS_OK;
}

static drs_status build(const char *source, const char *object, drs_image *out, drs_error *err)
{
    char *log = NULL;
    drs_status status = DRS_OK;
    if (!drs_child_run((const char *[]){program(), FLAGS, "-o", object, source, sleef_library(), "-lm", NULL}, &log))
        status = DRS_FAIL(err, DRS_FAILED, "%s could not compile a CPU kernel:\n%s", program(), log);
    else if (!(out->data = drs_read_file(object, &out->bytes)))
        status = DRS_FAIL(err, DRS_FAILED, "cannot read %s: %s", object, strerror(errno));
    free(log);
    return status;
}

static drs_status build_in(const char *folder, const drs_source_file *files, int file_count, drs_image *out,
                           drs_error *err)
{
    char **paths = drs_allocate((size_t)file_count + 1, sizeof *paths);
    drs_status status = DRS_OK;
    paths[file_count] = drs_format("%s/kernel.so", folder);
    for (int i = 0; i < file_count; i++) {
        paths[i] = drs_format("%s/%s", folder, files[i].name);
        if (status == DRS_OK && !drs_write_file(paths[i], files[i].text, strlen(files[i].text)))
            status = DRS_FAIL(err, DRS_FAILED, "cannot write %s: %s", paths[i], strerror(errno));
    }
    if (status == DRS_OK)
        status = build(paths[0], paths[file_count], out, err);
    for (int i = 0; i <= file_count; i++) {
        unlink(paths[i]);
        free(paths[i]);
    }
    free(paths);
    return status;
}

static drs_status compile(const drs_device_traits *target, const drs_source_file *files, int file_count, drs_image *out,
                          drs_error *err)
{
    (void)target;
    const char *parent = variable_or("TMPDIR", "/tmp");
    char *folder = drs_format("%s/drsolve-XXXXXX", parent);
    drs_status status = DRS_OK;
    if (drs_make_folders(parent, 0777) && mkdtemp(folder)) {
        status = build_in(folder, files, file_count, out, err);
        rmdir(folder);
    } else {
        status = DRS_FAIL(err, DRS_FAILED, "cannot compile in '%s': %s; set TMPDIR to another folder", parent,
                          strerror(errno));
    }
    free(folder);
    return status;
}

const drs_compiler drs_compiler_cc = {.identify = identify, .compile = compile};
