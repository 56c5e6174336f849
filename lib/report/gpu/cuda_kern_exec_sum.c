/* cuda_kern_exec_sum.c - kernels by the time that they spent being launched, queued and run. */
#include "base/units.h"
#include "report/gpu/gpu.h"
#include "report/group_by_name.h"
#include "report/report.h"

#include <errno.h>
#include <string.h>

enum {
    TOTAL,
    CALL,
    QUEUE,
    KERNEL,
    PHASES
};

struct key {
    const struct nvtxlite_process *process;
    int64_t tid;
    uint64_t device;
    const char *call, *kernel;
};

struct row {
    struct key key;
    struct nvl_distribution times[PHASES];
};

struct sum {
    NVL_ARRAY(struct row) rows;
    struct nvl_dict keys;
    int64_t budget;
};

static int add_kernel(struct sum *sum, const struct nvl_gpu *gpu,
                      const struct nvl_operation *kernel)
{
    const struct nvl_call *call = kernel->call;
    struct key key = {call->process, call->tid, gpu->devices.items[kernel->device].id, call->name,
                      kernel->name};
    int64_t number = nvl_dict_add(&sum->keys, 0, &key, sizeof key);
    struct row *row = number < 0 ? NULL : NVL_ARRAY_AT(sum->rows, number);
    if (!row)
        return -ENOMEM;
    row->key = key;
    int64_t times[PHASES] = {NVL_MAX(call->end, kernel->end) - call->start, call->end - call->start,
                             kernel->start - call->end, nvl_operation_time(kernel)};
    for (int i = 0; i < PHASES; i++)
        if ((i != QUEUE || times[i] > 0) &&
            nvl_distribution_add(&row->times[i], times[i], &sum->budget))
            return -ENOMEM;
    return 0;
}

static double mean_total(const struct row *row)
{
    struct nvl_moments total = nvl_distribution_moments(&row->times[TOTAL]);
    return (double)total.sum / (double)total.count;
}

static int slowest_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = NVL_ORDER(mean_total(b), mean_total(a));
    return order ? order : strcmp(a->key.kernel, b->key.kernel);
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    const struct row *row = &((struct sum *)context)->rows.items[index];
    *cells++ = NVL_INTEGER_CELL(row->key.process->pid);
    *cells++ = NVL_INTEGER_CELL(row->key.tid);
    *cells++ = NVL_INTEGER_CELL((int64_t)row->key.device);
    *cells++ = NVL_INTEGER_CELL(nvl_distribution_moments(&row->times[TOTAL]).count);
    *cells++ = NVL_INTEGER_CELL(nvl_distribution_moments(&row->times[QUEUE]).count);
    for (int i = 0; i < PHASES; i++, cells += 5)
        nvl_fill_statistics(&row->times[i], cells);
    *cells++ = NVL_TEXT_CELL(row->key.call);
    *cells = NVL_TEXT_CELL(row->key.kernel);
}

#define STATISTICS(letter)                                                                         \
    {letter "Avg", NVL_TIME}, {letter "Med", NVL_TIME, .spare = 3},                                \
        {letter "Min", NVL_TIME, .spare = 5}, {letter "Max", NVL_TIME, .spare = 4},                \
    {                                                                                              \
        letter "StdDev", NVL_TIME, .spare = 6                                                      \
    }

int nvl_report_cuda_kern_exec_sum(struct nvl_report_context *report)
{
    static const struct nvl_column columns[] = {
        {"PID", NVL_IDENTIFIER, .spare = 2},
        {"TID", NVL_IDENTIFIER, .spare = 2},
        {"DevId", NVL_IDENTIFIER, .spare = 1},
        {"Count", NVL_NUMBER},
        {"QCount", NVL_NUMBER, .spare = 1},
        STATISTICS("T"),
        STATISTICS("A"),
        STATISTICS("Q"),
        STATISTICS("K"),
        {"API Name", NVL_TEXT, .spare = 2},
        {"Kernel Name", NVL_TEXT},
    };
    struct nvl_gpu gpu = {0};
    struct sum sum = {.budget = INT64_MAX};
    uint64_t unlaunched = 0;
    int status = nvl_gpu_load(&gpu, report, NVTXLITE_KIND_BIT(NVTXLITE_KERNEL));
    for (size_t i = 0; i < gpu.operations.count && !status; i++) {
        const struct nvl_operation *kernel = &gpu.operations.items[i];
        if (!nvl_gpu_keeps(&gpu, kernel))
            continue;
        unlaunched += !kernel->call;
        status = kernel->call ? add_kernel(&sum, &gpu, kernel) : 0;
    }
    if (unlaunched)
        nvl_report_note(report, "Left out: %s whose launch was not recorded.",
                        nvl_format_count(unlaunched, "kernel", "kernels").text);
    if (!status) {
        NVL_ARRAY_SORT(sum.rows, slowest_first);
        struct nvl_table table = {"Kernels: total (T), call (A), queue (Q) and run (K) times",
                                  "The trace has no kernel launches.",
                                  columns,
                                  NVL_COUNT(columns),
                                  sum.rows.count,
                                  fill,
                                  .context = &sum};
        status = nvl_table_print(report, &table);
    }
    for (size_t i = 0; i < sum.rows.count * PHASES; i++)
        nvl_distribution_free(&sum.rows.items[i / PHASES].times[i % PHASES]);
    free(sum.rows.items);
    nvl_dict_free(&sum.keys);
    nvl_gpu_free(&gpu);
    return status;
}
