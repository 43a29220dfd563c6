#include "run/hardware.h"

#include "base/host.h"
#include "base/memory.h"
#include "kernel/compile.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS_OF_ONE_CORE = 2
};

/* This rank's place among those that see the same GPUs. */
typedef struct {
    int index, count;
} gpu_peers;

/* Collective. A launcher may show each rank of a node GPUs of its own. */
static gpu_peers find_gpu_peers(const drs_comm *comm)
{
    char view[128] = {0};
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    snprintf(view, sizeof view, "%d:%s", drs_comm_node_leader(comm), visible ? visible : "");
    char *views = drs_allocate((size_t)drs_comm_size(comm), sizeof view);
    drs_comm_allgather(comm, view, sizeof view, views);
    gpu_peers peers = {0, 1};
    for (int rank = 0; rank < drs_comm_size(comm); rank++)
        if (rank != drs_comm_rank(comm) && strcmp(view, views + (size_t)rank * sizeof view) == 0) {
            peers.count++;
            peers.index += rank < drs_comm_rank(comm);
        }
    free(views);
    return peers;
}

static drs_status open_gpus(const drs_machine_spec *spec, gpu_peers peers, int gpus, drs_hardware *hardware,
                            drs_error *err)
{
    const int count = spec->device_count ? spec->device_count : (int)drs_max(gpus / peers.count, 1);
    const int first = gpus >= peers.count ? peers.index * count : peers.index * gpus / peers.count;
    hardware->devices = drs_allocate((size_t)count, sizeof(drs_device *));
    for (int i = 0; i < count; i++) {
        const int number = spec->device_count ? spec->devices[i] : first + i;
        if (number >= gpus)
            return DRS_FAIL(err, DRS_BAD_INPUT, "machine.devices names GPU %d, but the last one here is number %d",
                            number, gpus - 1);
        const drs_status status = drs_device_open_gpu(number, &hardware->devices[i], err);
        if (status != DRS_OK)
            return status;
        hardware->device_count++;
    }
    return DRS_OK;
}

/* Collective. Every rank gets the reason of the first that has one. */
static bool all_can(const drs_comm *comm, bool can, drs_error *why)
{
    int64_t able = can;
    drs_comm_reduce_int64(comm, DRS_COMM_SUM, &able, 1);
    if (!can && able > 0)
        drs_error_set(why, "on rank %d, %s", drs_comm_rank(comm), why->message);
    return drs_comm_agree(comm, can ? DRS_OK : DRS_FAILED, why) == DRS_OK;
}

/* Collective. Leaves the backend unset, and says why, if there is no usable GPU. One that exists but cannot be opened
 * is an error: it is busy or broken, and its owner would not want a run a hundred times slower. */
static drs_status try_cuda(const drs_comm *comm, const drs_machine_spec *spec, drs_hardware *hardware, drs_error *why,
                           drs_error *err)
{
    const int gpus = drs_gpu_count(why);
    if (!all_can(comm, gpus > 0, why))
        return DRS_OK;
    const drs_status status = drs_comm_agree(comm, open_gpus(spec, find_gpu_peers(comm), gpus, hardware, err), err);
    if (status != DRS_OK)
        return status;
    if (all_can(comm, drs_compile_check(drs_device_describe(hardware->devices[0]), why) == DRS_OK, why))
        hardware->backend = DRS_BACKEND_CUDA;
    else
        drs_hardware_close(hardware);
    return DRS_OK;
}

static int choose_threads(const drs_comm *comm, const drs_machine_spec *spec, const drs_voice *voice)
{
    const drs_host_cores cores = drs_host_count_cores();
    const int share = (int)drs_max(cores.on_node / drs_comm_node_size(comm), 1);
    const int wanted = spec->threads ? spec->threads : share;
    if (cores.bound <= THREADS_OF_ONE_CORE && cores.bound < cores.on_node && cores.bound < wanted)
        drs_say(voice, DRS_MESSAGE_WARNING,
                "this rank is pinned to one core, where it could use %d threads: start mpirun with --bind-to none, or "
                "with --map-by slot:PE=CORES",
                wanted);
    return spec->threads ? spec->threads : (int)drs_min(share, cores.usable);
}

static drs_status open_cpu(const drs_machine_spec *spec, int threads, drs_hardware *hardware, drs_error *err)
{
    const int count = (int)drs_max(spec->device_count, 1);
    hardware->backend = DRS_BACKEND_CPU;
    hardware->threads = threads;
    hardware->devices = drs_allocate((size_t)count, sizeof(drs_device *));
    for (int i = 0; i < count; i++) {
        const drs_status status = drs_device_open_cpu((int)drs_max(threads / count, 1), &hardware->devices[i], err);
        if (status != DRS_OK)
            return status;
        hardware->device_count++;
    }
    return drs_compile_check(drs_device_describe(hardware->devices[0]), err);
}

drs_status drs_hardware_open(const drs_comm *comm, const drs_machine_spec *spec, const drs_voice *voice,
                             drs_hardware *hardware, drs_error *err)
{
    if (spec->backend == DRS_BACKEND_REFERENCE) {
        *hardware = (drs_hardware){.backend = DRS_BACKEND_REFERENCE, .threads = 1};
        return DRS_OK;
    }
    if (spec->backend != DRS_BACKEND_CPU) {
        drs_error why = {""};
        const drs_status status = try_cuda(comm, spec, hardware, &why, err);
        if (status != DRS_OK || hardware->backend == DRS_BACKEND_CUDA)
            return status;
        if (spec->backend == DRS_BACKEND_CUDA)
            return DRS_FAIL(err, DRS_BAD_INPUT, "machine.backend is cuda, but there is no usable GPU: %s", why.message);
        drs_say(voice, DRS_MESSAGE_NOTE, "No GPU was found, so the CPU is used: %s", why.message);
    }
    return drs_comm_agree(comm, open_cpu(spec, choose_threads(comm, spec, voice), hardware, err), err);
}

void drs_hardware_close(drs_hardware *hardware)
{
    for (int i = 0; i < hardware->device_count; i++)
        drs_device_close(hardware->devices[i]);
    free(hardware->devices);
    *hardware = (drs_hardware){0};
}
