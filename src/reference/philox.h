/* The counter-based generator Philox4x32-10 of Salmon, Moraes, Dror and Shaw (2011). */
#ifndef DRS_REFERENCE_PHILOX_H
#define DRS_REFERENCE_PHILOX_H

#include <stdint.h>

/* Replaces the counter in `words` with the random words that it stands for under that key. */
void drs_philox(uint32_t words[4], uint32_t key_low, uint32_t key_high);

#endif
