/* Distributions that outgrew their budget, against sorting. */
#include "stream/distribution.h"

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

static void estimates_are_close_and_medians_exact(void **state)
{
    (void)state;
    static int64_t values[3000];
    unsigned short seed[3] = {1, 2, 3};
    for (int bits = 1; bits < 50; bits++) {
        struct nvl_distribution d = {0};
        int64_t budget = 0;
        int count = 2000 + bits, status;
        for (int i = 0; i < count; i++) {
            values[i] = (int64_t)(erand48(seed) * erand48(seed) * (double)(INT64_C(1) << bits));
            assert_int_equal(nvl_distribution_add(&d, values[i], &budget), 0);
        }
        assert_null(d.values);
        qsort(values, (size_t)count, sizeof *values, ascending);
        for (int percent = 1; percent <= 100; percent++) {
            bool estimated;
            int64_t exact = values[(count * percent + 99) / 100 - 1];
            int64_t error = llabs(nvl_distribution_percentile(&d, percent, &estimated) - exact);
            assert_true(error <= (estimated ? exact / 100 : 0));
        }
        while ((status = nvl_distribution_narrow(&d)) > 0)
            for (int i = 0; i < count; i++)
                nvl_distribution_replay(&d, values[i]);
        assert_int_equal(status, 0);
        assert_int_equal(2 * nvl_distribution_median(&d),
                         values[(count - 1) / 2] + values[count / 2]);
        nvl_distribution_free(&d);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(estimates_are_close_and_medians_exact)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
