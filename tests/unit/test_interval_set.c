/* Unions of intervals against a map of every instant, and the search that they use. */
#include "base/interval_set.h"
#include "base/search.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define SPAN 200

static void agrees_with_counting(void **state)
{
    (void)state;
    for (unsigned round = 0, seed = 1; round < 200; round++) {
        struct nvl_interval_set set = {0};
        bool covered[2 * SPAN] = {0};
        for (int start = -SPAN; start < SPAN - 20; start += rand_r(&seed) % 12) {
            int end = start + rand_r(&seed) % 14 - 2;
            assert_int_equal(nvl_interval_set_add(&set, start, end), 0);
            for (int time = start; time < end; time++)
                covered[time + SPAN] = true;
        }
        for (int query = 0; query < 100; query++) {
            int start = rand_r(&seed) % (2 * SPAN), end = rand_r(&seed) % (2 * SPAN), length = 0;
            for (int time = start; time < end; time++)
                length += covered[time];
            assert_int_equal(nvl_interval_set_within(&set, start - SPAN, end - SPAN), length);
        }
        assert_int_equal(nvl_interval_set_within(&set, INT64_MIN, INT64_MAX), set.all.length);
        nvl_interval_set_free(&set);
    }
}

static void length_stops_at_the_largest_time(void **state)
{
    (void)state;
    struct nvl_interval_union all = {0};
    nvl_interval_union_add(&all, INT64_MIN, 5);
    assert_int_equal(nvl_interval_union_add(&all, 7, INT64_MAX), 0);
    assert_int_equal(all.length, INT64_MAX);
}

static void any_guess_finds_the_point(void **state)
{
    (void)state;
    for (size_t first = 0; first < 3; first++)
        for (size_t end = first; end < 40; end++)
            for (size_t point = first; point <= end; point++)
                for (size_t guess = 0; guess < 45; guess++)
                    assert_int_equal(NVL_PARTITION_POINT_NEAR(i, first, end, guess, i < point),
                                     point);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_counting),
        cmocka_unit_test(length_stops_at_the_largest_time),
        cmocka_unit_test(any_guess_finds_the_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
