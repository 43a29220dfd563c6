#include "kernel/tiling.h"
#include "support/testing.h"

enum {
    PROCESSORS = 132
};

static const drs_tile_size size = {.own = {48, 52}, .alignment = 4, .warm_up = 14};

static drs_tiling tile(int64_t width, int64_t planes)
{
    const drs_kernel_choice choice = {.chunk = 256, .blocks_per_processor = 1};
    const drs_device_traits device = {.is_gpu = true, .processors = PROCESSORS};
    return drs_tiling_for(&choice, &device, &size, &(drs_box){.high = {width, width, planes}});
}

/* In planes, when each block starts on the processor that is free first. */
static int64_t played_time(const drs_tiling *tiling, int64_t planes)
{
    int64_t free_at[PROCESSORS] = {0}, end = 0;
    for (int64_t block = 0; block < tiling->blocks; block++) {
        int first = 0;
        for (int p = 1; p < PROCESSORS; p++)
            first = free_at[p] < free_at[first] ? p : first;
        const int64_t low = block / (tiling->tiles[0] * tiling->tiles[1]) * tiling->chunk;
        free_at[first] += drs_min(tiling->chunk, planes - low) + size.warm_up;
        end = drs_max(end, free_at[first]);
    }
    return end;
}

TEST(chunks_cover_the_planes_and_none_is_empty)
{
    for (int64_t width = 2; width < 3000; width += width / 2 + 1)
        for (int64_t planes = 1; planes < 1500; planes++) {
            const drs_tiling tiling = tile(width, planes);
            assert_in_range(tiling.chunk, 1, 256);
            assert_int_equal(tiling.blocks, tiling.tiles[0] * tiling.tiles[1] * drs_divide_up(planes, tiling.chunk));
        }
}

TEST(a_short_last_chunk_ends_sooner_than_any_equal_ones)
{
    const int64_t planes = 274;
    const drs_tiling chosen = tile(1024, planes);
    assert_in_range(planes - chosen.chunk, chosen.chunk / 6, chosen.chunk / 4);
    for (int64_t chunks = 1; chunks < 12; chunks++) {
        drs_tiling equal = chosen;
        equal.chunk = drs_divide_up(planes, chunks);
        equal.blocks = chosen.tiles[0] * chosen.tiles[1] * chunks;
        assert_true(played_time(&chosen, planes) < played_time(&equal, planes));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(chunks_cover_the_planes_and_none_is_empty),
                                       cmocka_unit_test(a_short_last_chunk_ends_sooner_than_any_equal_ones)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
