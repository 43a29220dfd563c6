/* Quantities as people read them. */
#ifndef DRS_PLAN_UNITS_H
#define DRS_PLAN_UNITS_H

#include <stdint.h>

typedef struct {
    char text[24];
} drs_quantity;

/* Such as "51.5 GB". */
drs_quantity drs_bytes_text(int64_t bytes);

#endif
