/* Spans of time, for people. */
#ifndef DRS_BASE_DURATION_H
#define DRS_BASE_DURATION_H

typedef struct {
    char text[32];
} drs_phrase;

/* Such as "0.25 s", "12 min 5 s" or "3 h 20 min". */
drs_phrase drs_duration_phrase(double seconds);

#endif
