/* kernels.c - kernels by name and launch configuration: what they ask of the device, and get. */
#include "report/gpu/occupancy.h"
#include "report/report.h"
#include "stats/distribution.h"

#include <errno.h>
#include <inttypes.h>

enum {
    TOTAL,
    COUNT,
    MEDIAN,
    GRID,
    BLOCK,
    REGISTERS,
    SHARED,
    OCCUPANCY,
    LIMIT,
    WAVES,
    LATENCY,
    METRICS,
    MODEL = METRICS + NVTXLITE_METRIC_COUNT,
    NAME
};

static const struct nvl_column columns[] = {
    {"Total Time", NVL_TIME},
    {"Count", NVL_NUMBER},
    {"Med", NVL_TIME, .spare = 4},
    {"Grid", NVL_TEXT, .spare = 2},
    {"Block", NVL_TEXT, .spare = 2},
    {"Registers", NVL_NUMBER, .spare = 3},
    {"Shared", NVL_BYTES, .spare = 3},
    {"Occupancy", NVL_PERCENT},
    {"Limit", NVL_TEXT, .spare = 1},
    {"Waves", NVL_RATIO},
    {"Latency", NVL_TIME, .spare = 5},
    {"DRAM Read", NVL_RATE, .spare = 1},
    {"DRAM Write", NVL_RATE, .spare = 1},
    {"L1 Hits", NVL_PERCENT, .spare = 1},
    {"L2 Hits", NVL_PERCENT, .spare = 1},
    {"Reported Occupancy", NVL_PERCENT, .spare = 6},
    {"GPU", NVL_TEXT, NVL_FOR_PROGRAMS},
    {"Name", NVL_TEXT},
};
_Static_assert(NVL_COUNT(columns) == NAME + 1, "a metric has no column");

struct key {
    const char *name, *model;
    struct nvl_shape shape;
};

struct row {
    const struct nvl_operation *first;
    struct nvl_occupancy occupancy;
    struct nvl_distribution times, latencies;
    double weighted[NVTXLITE_METRIC_COUNT], weights[NVTXLITE_METRIC_COUNT];
};

struct kernels {
    struct nvl_gpu gpu;
    NVL_ARRAY(struct row) rows;
    struct nvl_dict keys;
    uint64_t shown_metrics;
    int64_t budget;
    char sides[2][64];
};

static int add_kernel(struct kernels *kernels, const struct nvl_operation *kernel)
{
    const struct nvl_device *device = &kernels->gpu.devices.items[kernel->device];
    struct key key = {kernel->name, device->model, *kernel->shape};
    key.shape.context = key.shape.stream = 0;
    int64_t number = nvl_dict_add(&kernels->keys, 0, &key, sizeof key),
            time = nvl_operation_time(kernel);
    struct row *row = number < 0 ? NULL : NVL_ARRAY_AT(kernels->rows, number);
    if (!row)
        return -ENOMEM;
    if (!row->first)
        *row = (struct row){kernel, nvl_occupancy(device, kernel->shape)};
    for (int i = 0; i < NVTXLITE_METRIC_COUNT && kernel->metrics; i++) {
        const struct nvl_metrics *metrics = &kernels->gpu.metrics.items[kernel->metrics - 1];
        double weight = metrics->measured >> i & 1 ? (double)NVL_MAX(time, 1) : 0;
        row->weighted[i] += weight * (double)metrics->values[i];
        row->weights[i] += weight;
        kernels->shown_metrics |= metrics->measured;
    }
    /* A kernel seems to precede its launch only when the clocks disagree. */
    if (kernel->call && kernel->start >= kernel->call->start &&
        nvl_distribution_add(&row->latencies, kernel->start - kernel->call->start,
                             &kernels->budget))
        return -ENOMEM;
    return nvl_distribution_add(&row->times, time, &kernels->budget);
}

static int longest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order =
        NVL_ORDER(nvl_distribution_moments(&b->times).sum, nvl_distribution_moments(&a->times).sum);
    return order ? order : NVL_ORDER(a->first, b->first);
}

static struct nvl_cell sides_cell(char text[64], const uint64_t sides[3])
{
    int count = sides[2] != 1 ? 3 : sides[1] != 1 ? 2 : 1;
    for (int i = 0, used = 0; i < count; i++)
        used += sprintf(text + used, "%s%" PRIu64, i ? "x" : "", sides[i]);
    return sides[0] ? NVL_TEXT_CELL(text) : NVL_UNKNOWN_CELL;
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    struct kernels *kernels = context;
    const struct row *row = &kernels->rows.items[index];
    const struct nvl_shape *shape = row->first->shape;
    const char *model = kernels->gpu.devices.items[row->first->device].model;
    for (int i = 0; i < NAME; i++)
        if (i < METRICS || i == MODEL || kernels->shown_metrics >> (i - METRICS) & 1)
            cells[i] = NVL_UNKNOWN_CELL;
    cells[TOTAL] = NVL_INTEGER_CELL(nvl_distribution_moments(&row->times).sum);
    cells[COUNT] = NVL_INTEGER_CELL(nvl_distribution_moments(&row->times).count);
    cells[MEDIAN] = NVL_REAL_CELL(nvl_distribution_median(&row->times));
    cells[GRID] = sides_cell(kernels->sides[0], shape->grid);
    cells[BLOCK] = sides_cell(kernels->sides[1], shape->block);
    if (shape->registers)
        cells[REGISTERS] = NVL_INTEGER_CELL((int64_t)shape->registers);
    if (shape->registers || shape->static_shared || shape->dynamic_shared)
        cells[SHARED] = NVL_INTEGER_CELL((int64_t)(shape->static_shared + shape->dynamic_shared));
    if (!row->occupancy.unknown) {
        cells[OCCUPANCY] = NVL_REAL_CELL(100 * row->occupancy.share);
        cells[LIMIT] = NVL_TEXT_CELL(row->occupancy.limit);
        cells[WAVES] = NVL_REAL_CELL(row->occupancy.waves);
    }
    if (nvl_distribution_moments(&row->latencies).count)
        cells[LATENCY] = NVL_REAL_CELL(nvl_distribution_median(&row->latencies));
    for (int i = 0; i < NVTXLITE_METRIC_COUNT; i++)
        if (row->weights[i])
            cells[METRICS + i] =
                NVL_REAL_CELL(row->weighted[i] / row->weights[i] /
                              (columns[METRICS + i].unit == NVL_PERCENT ? 1e4 : 1));
    if (model)
        cells[MODEL] = NVL_TEXT_CELL(model);
    cells[NAME] = NVL_TEXT_CELL(row->first->name);
}

int nvl_report_kernels(struct nvl_report_context *report)
{
    struct kernels kernels = {.budget = INT64_MAX,
                              .shown_metrics = nvl_is_human_format(report) ? 0 : UINT64_MAX};
    struct nvl_gpu *gpu = &kernels.gpu;
    int status = nvl_gpu_metrics_load(&gpu->samples, report->trace);
    if (!status)
        status = nvl_gpu_load(gpu, report, NVTXLITE_KIND_BIT(NVTXLITE_KERNEL));
    for (size_t i = 0; i < gpu->operations.count && !status; i++)
        if (nvl_gpu_keeps(gpu, &gpu->operations.items[i]))
            status = add_kernel(&kernels, &gpu->operations.items[i]);
    NVL_ARRAY_SORT(kernels.rows, longest_first);
    const char *unknown = NULL;
    for (size_t i = 0; i < kernels.rows.count && !unknown; i++)
        unknown = kernels.rows.items[i].occupancy.unknown;
    if (unknown)
        nvl_report_note(report, "Occupancy is unknown where %s.", unknown);
    struct nvl_table table = {"Kernels by launch configuration",
                              "The trace has no GPU kernels.",
                              columns,
                              NVL_COUNT(columns),
                              kernels.rows.count,
                              fill,
                              .context = &kernels};
    if (!status)
        status = nvl_table_print(report, &table);
    for (size_t i = 0; i < kernels.rows.count; i++) {
        nvl_distribution_free(&kernels.rows.items[i].times);
        nvl_distribution_free(&kernels.rows.items[i].latencies);
    }
    free(kernels.rows.items);
    nvl_dict_free(&kernels.keys);
    nvl_gpu_free(gpu);
    return status;
}
