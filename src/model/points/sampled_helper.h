/* Works out the cells at which the receivers of a helper need each array of its program, down to the probes. */
#ifndef DRS_MODEL_POINTS_SAMPLED_HELPER_H
#define DRS_MODEL_POINTS_SAMPLED_HELPER_H

#include "model/points/probes.h"

/* Fills a receiver for each point, but for its position. The result is in the arena. */
const drs_sampled_helper *drs_sample_helper(drs_loader *loader, const drs_section *section, const drs_program *program,
                                            const drs_positions *points, drs_probe_set *set, drs_receiver *receivers);

#endif
