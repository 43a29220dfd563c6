/* The memory in which a column with parked carries keeps planes between their trips through its rings.
 *
 * A slot has room for one plane of each updated field. It holds a plane of a carry, or on the host one of the column's
 * own planes, which is then retained there in place of scratch. Those make way for carries by going to scratch after
 * all. The device's slots follow the rings in the same buffers, and are lent to a ring that grows:
 *
 *     device   | ring | lent |  free  | carries |
 *     host     | retained | free | carries | retained |
 *
 * The host's are taken from the bottom in a sweep that goes up, and else from the top. So what comes together lies
 * together, and moves in few copies. */
#ifndef DRS_COLUMN_SLOTS_H
#define DRS_COLUMN_SLOTS_H

#include "column/column.h"

/* Frees all slots, and then retains the planes that the plan's first sweep begins with. */
void drs_slots_reset(drs_column *column);
void drs_slots_release(drs_column *column);

/* `places` count the planes of all carries of a sweep. Unless it `shuns_device`, each carry is divided alike between
 * device and host, so that every launch has as much to cross PCIe beside it. */
void drs_slots_take_carry(drs_column *column, drs_planes places, bool shuns_device);
void drs_slots_free_carry(drs_column *column, drs_planes places);
/* Whether carries have spare slots of the host, though the device has room for them. */
bool drs_slots_are_lopsided(const drs_column *column);
/* A carry goes round its places. Gives the slots that have the first of these planes of the field, which are cut to the
 * ones that follow it there. */
drs_plane_ring drs_slots_of_carry(const drs_column *column, drs_planes places, int field, drs_planes *kept);

/* From now on the rings have that many of the device's slots. Carries that are in the way move out. */
void drs_slots_lend(drs_column *column, int64_t count);

/* Likewise for the column's own planes. There is no area if the first is not retained. */
drs_plane_ring drs_slots_of_planes(const drs_column *column, int field, drs_planes *planes);

/* In the rest, planes count along the way of the sweep. */

/* Reads from scratch those of the planes that are not retained yet, as far as there is room. The sweep is at the first.
 */
void drs_slots_read_ahead(drs_column *column, drs_planes planes);
/* The sweep has brought in all planes before that one. */
void drs_slots_pass(drs_column *column, int64_t front);
/* Finds slots for the last of the planes that the sweep finishes next. Earlier ones go to scratch to make room, or so
 * that no more than `most` are retained. */
void drs_slots_retain(drs_column *column, drs_planes planes, int64_t most);
/* After a sweep that has finished all planes. Those that are retained stay if the next one turns back. */
void drs_slots_end_sweep(drs_column *column, bool turns_back);

#endif
