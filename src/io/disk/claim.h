/* The sole right to write one file name, or one pattern with {step}.
 *
 * A claim is the hidden folder .NAME.partial beside the real file, with a lock in it. Unfinished files live there, so
 * whoever gets the lock knows that all else in the folder was left by a killed run. */
#ifndef DRS_IO_DISK_CLAIM_H
#define DRS_IO_DISK_CLAIM_H

#include "base/error.h"

typedef struct drs_claim drs_claim;

/* Makes missing folders. Fails if another job keeps the claim for more than a few seconds. */
drs_status drs_claim_acquire(const char *pattern, drs_claim **out, drs_error *err);

/* For another file that is written under this claim. If a link may put the two on different disks, `out` gets a claim
 * of the file's own, and else NULL. */
drs_status drs_claim_beside(const drs_claim *claim, const char *path, drs_claim **out, drs_error *err);

/* Removes the folder with all that is still in it. */
void drs_claim_release(drs_claim *claim);

/* A path in the folder that no run has used. Release with free(). */
char *drs_claim_temporary(drs_claim *claim);

#endif
