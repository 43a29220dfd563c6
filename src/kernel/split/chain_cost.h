/* The model of the `shared` strategy: the registers that a chain needs, and the time of a trip in each tile. */
#ifndef DRS_KERNEL_SPLIT_CHAIN_COST_H
#define DRS_KERNEL_SPLIT_CHAIN_COST_H

#include "kernel/split/chain.h"
#include "kernel/split/inner.h"

typedef struct drs_station_work drs_station_work;

/* It serves any tile. */
typedef struct {
    const drs_chain *chain;
    const drs_device_traits *device;
    drs_inner inner;
    drs_station_work *stations;
    int registers;
} drs_chain_work;

drs_chain_work drs_chain_work_create(const drs_chain *chain, const drs_device_traits *device);
void drs_chain_work_release(const drs_chain_work *work);

/* Sets the choice's inner_share and unit_s, from its tile and blocks. */
void drs_chain_predict(const drs_chain_work *work, drs_kernel_choice *choice);

#endif
