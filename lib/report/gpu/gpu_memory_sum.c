/* gpu_memory_sum.c - CUDA's allocations, frees and page faults, by device and kind of memory. */
#include "base/keyed.h"
#include "base/map.h"
#include "base/units.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct row {
    const char *name;
    uint64_t device, memory, count, bytes, time;
};

struct sums {
    NVL_ARRAY(struct row) rows;
    struct nvl_map numbers; /* (label and kind of memory, device) -> row plus 1 */
};

static int add(void *context, const struct nvtxlite_event *event)
{
    struct sums *sums = context;
    uint64_t memory = event->fields->gpu.target_kind, device = event->fields->gpu.device;
    memory = memory <= NVTXLITE_MEMORY_MANAGED_STATIC ? memory : NVTXLITE_MEMORY_UNKNOWN;
    struct row *row =
        NVL_ARRAY_KEYED(sums->rows, &sums->numbers, (uint64_t)event->label << 8 | memory, device);
    if (!row)
        return -ENOMEM;
    *row = (struct row){event->name,
                        device,
                        memory,
                        row->count + 1,
                        row->bytes + event->fields->gpu.bytes,
                        row->time + (uint64_t)event->end - (uint64_t)event->start};
    return 0;
}

static int by_device(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    return a->device != b->device   ? NVL_ORDER(a->device, b->device)
           : a->memory != b->memory ? NVL_ORDER(a->memory, b->memory)
                                    : strcmp(a->name, b->name);
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    const struct row *row = &((const struct row *)context)[index];
    if (row->device != NVTXLITE_UNKNOWN)
        cells[0] = NVL_INTEGER_CELL((int64_t)row->device);
    cells[1] = NVL_TEXT_CELL(nvl_memory_kind_name(row->memory));
    cells[2] = NVL_TEXT_CELL(row->name);
    cells[3] = NVL_INTEGER_CELL((int64_t)row->count);
    if (row->bytes)
        cells[4] = NVL_INTEGER_CELL((int64_t)row->bytes);
    if (row->time)
        cells[5] = NVL_INTEGER_CELL((int64_t)row->time);
}

int nvl_report_gpu_memory_sum(struct nvl_report_context *report)
{
    static const struct nvl_column columns[] = {
        {"GPU", NVL_NUMBER},   {"Memory", NVL_TEXT}, {"Event", NVL_TEXT},
        {"Count", NVL_NUMBER}, {"Size", NVL_BYTES},  {"Time", NVL_TIME},
    };
    struct sums sums = {0};
    struct nvtxlite_visitor visitor = {&sums, .event = add,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_GPU_MEMORY)};
    int status = nvl_scan_filtered(&report->filter, &visitor, NULL);
    NVL_ARRAY_SORT(sums.rows, by_device);
    struct nvl_table table = {"GPU memory",
                              "The trace has no CUDA allocations or page faults; record with "
                              "--cuda-memory-usage or --unified-memory.",
                              columns,
                              NVL_COUNT(columns),
                              sums.rows.count,
                              fill,
                              .context = sums.rows.items};
    if (!status)
        status = nvl_table_print(report, &table);
    free(sums.rows.items);
    nvl_map_free(&sums.numbers);
    return status;
}
