/* A kernel's figures from the samples of its GPU. */
#include "report/gpu/gpu_series.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static struct nvl_gpu_reading readings[] = {
    {100, {1000, 10, 1, 100, NAN, NAN}}, {200, {3000, 30, 3, 20, NAN, NAN}},
    {300, {8000, 80, 0, NAN, NAN, NAN}}, {400, {9999, 99, 9, 99, NAN, NAN}}, /* before a gap */
    {9000, {7, 7, 0, NAN, NAN, NAN}},
};

static uint64_t figures(uint64_t device, int64_t start, int64_t end, uint64_t *metrics)
{
    struct nvl_series series = {.readings = {readings, NVL_COUNT(readings)}};
    struct nvl_gpu_series all = {.gpus = {&series, 1}};
    struct nvl_gpu_op kernel = {start, end, .process = 3};
    assert_int_equal(nvl_series_measure(&series), 0);
    assert_int_equal(nvl_map_put(&all.by_device, 3, 1, 1), 0);
    uint64_t measured = nvl_gpu_metrics_of(&all, &kernel, device, metrics);
    nvl_map_free(&all.by_device);
    return measured;
}

static void hit_rates_are_weighed_by_traffic(void **state)
{
    (void)state;
    uint64_t metrics[NVTXLITE_METRIC_COUNT];
    assert_int_equal(figures(1, 0, 10000, metrics), 7);
    assert_int_equal(metrics[NVTXLITE_METRIC_DRAM_READ], 4000);
    assert_int_equal(metrics[NVTXLITE_METRIC_DRAM_WRITE], 40);
    assert_int_equal(metrics[NVTXLITE_METRIC_L1_HIT_RATE], 400000);
}

static void only_whole_samples_of_its_device_count(void **state)
{
    (void)state;
    uint64_t metrics[NVTXLITE_METRIC_COUNT];
    assert_int_equal(figures(1, 101, 399, metrics), 7);
    assert_int_equal(metrics[NVTXLITE_METRIC_DRAM_READ], 3000);
    assert_int_equal(figures(1, 300, 400, metrics), 3);
    assert_int_equal(figures(1, 101, 299, metrics), 0);
    assert_int_equal(figures(0, 0, 10000, metrics), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hit_rates_are_weighed_by_traffic),
        cmocka_unit_test(only_whole_samples_of_its_device_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
