/* The model of the `shared` strategy: the tiles that fit a chain, and what they cost. */
#ifndef DRS_KERNEL_SPLIT_CHAIN_SHAPES_H
#define DRS_KERNEL_SPLIT_CHAIN_SHAPES_H

#include "kernel/split/chain.h"
#include "kernel/tiling.h"

/* `list` of drs_strategy_table. */
drs_status drs_chain_list(const drs_problem *problem, const drs_device_traits *device, drs_strategy strategy,
                          int64_t max_depth, drs_candidates *list, drs_error *err);

drs_tile_size drs_chain_tile_size(const drs_chain *chain, const drs_kernel_choice *choice);

#endif
