/* Distributions that outgrew their budget, against sorting. */
#include "stats/distribution.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Returns whether any percentile was an estimate. */
static bool check(int64_t *values, int count, int64_t budget, size_t room)
{
    struct nvl_distribution d = {0};
    int64_t sum = 0;
    bool any = false;
    for (int i = 0; i < count; i++) {
        assert_int_equal(nvl_distribution_add(&d, values[i], &budget), 0);
        sum += values[i];
    }
    qsort(values, (size_t)count, sizeof *values, ascending);
    struct nvl_moments moments = nvl_distribution_moments(&d),
                       expected = {count, sum, values[0], values[count - 1]};
    assert_memory_equal(&moments, &expected, sizeof moments);
    for (int percent = 1; percent <= 100; percent++) {
        bool estimated;
        int64_t exact = values[(count * percent + 99) / 100 - 1];
        int64_t error = llabs(nvl_distribution_percentile(&d, percent, &estimated) - exact);
        assert_true(error <= (estimated ? exact / 100 : 0));
        any |= estimated;
    }
    int status;
    while ((status = nvl_distribution_narrow(&d, room)) > 0)
        for (int i = 0; i < count; i++)
            nvl_distribution_replay(&d, values[i]);
    assert_int_equal(status, 0);
    assert_int_equal(2 * nvl_distribution_median(&d), values[(count - 1) / 2] + values[count / 2]);
    nvl_distribution_free(&d);
    return any;
}

static int64_t samples[20000];
static unsigned short seed[3] = {1, 2, 3};

static int64_t below(int bits)
{
    return (int64_t)(erand48(seed) * erand48(seed) * (double)(INT64_C(1) << bits));
}

static void estimates_are_close_and_medians_exact(void **state)
{
    (void)state;
    for (int bits = 1; bits < 50; bits++) {
        int count = 5000 + bits;
        for (int i = 0; i < count; i++)
            samples[i] = below(bits);
        assert_int_equal(check(samples, count, 0, (size_t)1 << bits % 24), bits > 7);
    }
}

static void few_values_are_exact(void **state)
{
    (void)state;
    for (int count = 1; count < 30; count++) {
        for (int i = 0; i < count; i++)
            samples[i] = below(count);
        assert_false(check(samples, count, 0, 0));
    }
}

/* Short values come first, so that they are counted; the long ones then outgrow the budget. */
static void short_and_long_values_mix(void **state)
{
    (void)state;
    for (int shorts = 2000; shorts <= 20000; shorts += 2000) {
        for (int i = 0; i < 20000; i++)
            samples[i] = i < shorts ? below(11) : 2047 + below(i % 2 ? 3 : 30);
        assert_int_equal(check(samples, 20000, 40000, 1024), shorts < 18000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(estimates_are_close_and_medians_exact),
                                       cmocka_unit_test(few_values_are_exact),
                                       cmocka_unit_test(short_and_long_values_mix)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
