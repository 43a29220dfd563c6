#include "reference/philox.h"

void drs_philox(uint32_t words[4], uint32_t key_low, uint32_t key_high)
{
    for (int round = 0; round < 10; round++) {
        const uint64_t first = UINT64_C(0xD2511F53) * words[0];
        const uint64_t second = UINT64_C(0xCD9E8D57) * words[2];
        words[0] = (uint32_t)(second >> 32) ^ words[1] ^ key_low;
        words[1] = (uint32_t)second;
        words[2] = (uint32_t)(first >> 32) ^ words[3] ^ key_high;
        words[3] = (uint32_t)first;
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
}
