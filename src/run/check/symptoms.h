/* Judges a window of the fields by how they go on. What an instability has spoilt is coarse in space or in time, and
 * either keeps growing at a steady rate or swings back and forth for good. */
#ifndef DRS_RUN_CHECK_SYMPTOMS_H
#define DRS_RUN_CHECK_SYMPTOMS_H

#include "run/check/replay.h"

typedef struct {
    int field;                   /* DRS_NO_FIELD if there is no symptom */
    double growth;               /* the factor per step, which may be infinite, or 0 if it only swings */
    bool is_wild;                /* it grows by changing sign, as no equation does */
    int64_t steps;               /* that it took to show */
    double first_change, change; /* in a step, at first and by then */
} drs_symptom;

/* A sound window is mostly known after a few. */
drs_symptom drs_symptom_find(drs_problem *problem, const drs_scene *scene);

/* Whether it is gone over the same time in `problem`, whose dt is that many times shorter. */
bool drs_symptom_is_cured(const drs_symptom *symptom, drs_problem *problem, const drs_scene *scene, int64_t shrink);

#endif
