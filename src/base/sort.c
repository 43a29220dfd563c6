#include "base/sort.h"

enum {
    MOST_DIGIT_BITS = 11 /* so that the places that a pass writes to stay in the cache */
};

static void sort_by_digit(const drs_keyed *from, drs_keyed *to, size_t count, uint64_t least, int shift, int bits)
{
    const uint64_t mask = (UINT64_C(1) << bits) - 1;
    size_t places[(1 << MOST_DIGIT_BITS) + 1] = {0};
    for (size_t n = 0; n < count; n++)
        places[(((from[n].key - least) >> shift) & mask) + 1]++;
    for (uint64_t digit = 1; digit <= mask; digit++)
        places[digit] += places[digit - 1];
    for (size_t n = 0; n < count; n++)
        to[places[((from[n].key - least) >> shift) & mask]++] = from[n];
}

drs_keyed *drs_sort_keyed(drs_keyed *items, drs_keyed *spare, size_t count)
{
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t n = 0; n < count; n++) {
        least = items[n].key < least ? items[n].key : least;
        most = items[n].key > most ? items[n].key : most;
    }
    if (most <= least)
        return items;
    const int bits = 64 - __builtin_clzll(most - least), passes = (bits + MOST_DIGIT_BITS - 1) / MOST_DIGIT_BITS;
    const int digit_bits = (bits + passes - 1) / passes;
    for (int shift = 0; shift < bits; shift += digit_bits) {
        drs_keyed *sorted = spare;
        sort_by_digit(items, sorted, count, least, shift, digit_bits);
        spare = items;
        items = sorted;
    }
    return items;
}
