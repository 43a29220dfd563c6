/* The levels of one sweep: the states between its launches, and how they trail each other along z.
 *
 *     level 0   ..........########|      each level's front lags the one before, so that a launch finds the planes
 *     level 1   ........########|        around it and level j + 2 may overwrite level j, whose ring it shares
 *     level 2   ......########|
 *                   ^^ carry: the planes below a level's newest that the next slab still needs
 *
 * A launch takes iterations of one operation (model/lower/operations.h), so a level, also the first or the last, may
 * lie within a step. A field that the operation does not write stays in its ring. Every rank works out the same levels.
 */
#ifndef DRS_SWEEP_LEVELS_H
#define DRS_SWEEP_LEVELS_H

#include "column/buffers.h"
#include "sweep/sweep.h"

typedef struct {
    drs_moment moment;
    /* The launch that makes it. Level 0 has one of no steps, and no flows. */
    int operation, steps;
    int64_t first;
    const int *reach;
    const drs_field_flow *flows;
    bool is_checked; /* for values that are not finite, if the sweep is: it is the last of its operation */

    const drs_observation *observations;
    int64_t observation_count;
    int64_t view_reach[DRS_AXES];

    int64_t lag, carry; /* in planes */
    int64_t trail;      /* the greatest lag plus carry, up to this level */
    /* Cells beyond the column's own that its readers need of what it writes; along z, if streamed, of every field. */
    int64_t needed[DRS_AXES];
    int64_t computed[DRS_AXES]; /* and that its launch writes */
    bool exchanges;             /* what it writes gets its halo from the neighbours, and if resident its margins */
    drs_depth *exchanged;       /* by field: how much of that halo */
    bool inherits;              /* its copied fields are those of the level before, which have all the halo it needs */

    drs_planes parked;       /* the places of its carry, among those of all levels (column/slots.h) */
    const drs_place *places; /* by field */
} drs_level;

/* A zeroed struct is an empty list, which may be filled many times. */
typedef struct {
    drs_level *items;
    int count, room;
    drs_place *places;    /* those of each level, then those of the spare rings after the last */
    drs_depth *exchanged; /* of each level, then `margins` */
    drs_depth *margins;   /* by field: how far a streamed sweep reads it beyond the column along z */
    size_t place_room;
} drs_levels;

/* What is left of a call to drs_sweep_advance, as far as it is known in advance. */
typedef struct {
    drs_moment moment, end;
    drs_moment lead, lead_end; /* the iterations that come first; none if they are equal */
    const drs_observation *observations, *observations_end;
    const drs_observation *test; /* of a stage's condition at `end`, or NULL */
    const drs_column *column;    /* any, or NULL: all have the same shared rings */
} drs_agenda;

/* Takes the next sweep off the agenda: as many steps as the plan wants and its buffers allow, with exchanges `stretch`
 * times as seldom as planned. */
void drs_levels_take(drs_levels *levels, const drs_demands *demands, const drs_plan *plan, int stretch,
                     drs_agenda *agenda);
void drs_levels_release(drs_levels *levels);

static inline const drs_level *drs_levels_last(const drs_levels *levels)
{
    return &levels->items[levels->count - 1];
}

/* Whether the field has new values at that level. */
static inline bool drs_level_gives(const drs_level *level, const drs_problem *problem, int field)
{
    return level->flows ? level->flows[field].is_written : problem->fields[field].updated;
}

/* Whether the launch that makes a level writes that field. */
static inline bool drs_level_writes(const drs_level *level, int field)
{
    return level->flows[field].is_written && (level->steps > 1 || level->flows[field].copied == DRS_NO_FIELD);
}

/* Whether the field lies in a ring of the level before, whose halo it needs no more of. */
static inline bool drs_level_inherits(const drs_level *level, int field)
{
    return level->steps > 0 &&
           (!level->flows[field].is_written || (level->inherits && level->flows[field].copied != DRS_NO_FIELD));
}

/* The planes of a level that a column works on. */
drs_planes drs_level_planes(const drs_level *level, const drs_column *column);

/* Whether any of those are in its carry, when level 0 has reached `front` along the way of the sweep. */
bool drs_level_has_carry(const drs_level *level, const drs_column *column, int64_t front);

/* Gives the column the rings that the levels take in place of its shared ones. */
void drs_levels_find_stand_ins(const drs_levels *levels, drs_column *column);
/* Makes the last level level 0 of the column's next sweep. */
void drs_levels_settle(const drs_levels *levels, drs_column *column);

#endif
