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
    uint64_t thread, device;
    const char *call, *kernel;
};

struct row {
    struct key key;
    const struct nvl_distribution *times[PHASES];
};

struct sum {
    const struct nvl_model *model;
    struct nvl_dict keys;
    struct nvl_groups groups; /* by a key's number and the phase */
    NVL_ARRAY(struct row) rows;
    uint64_t unlaunched;
};

static int add_kernel(struct sum *sum, const struct nvl_gpu_op *kernel)
{
    const struct nvl_gpu_ops *gpu = &sum->model->gpu;
    const struct nvl_api_call *call = NVL_ROW(sum->model->calls.all, kernel->call);
    struct key key = {call->thread, gpu->devices.items[kernel->device].id, NULL,
                      nvl_gpu_op_name(gpu, kernel)};
    const char *domain;
    nvtxlite_trace_label(gpu->filter->trace, call->label, &domain, &key.call);
    int64_t number = nvl_dict_add(&sum->keys, 0, &key, sizeof key);
    if (number < 0)
        return -ENOMEM;
    int64_t times[PHASES] = {NVL_MAX(call->end, kernel->end) - call->start, call->end - call->start,
                             kernel->start - call->end, nvl_gpu_op_time(kernel)};
    for (size_t i = 0; i < PHASES; i++) {
        struct nvl_group *group = nvl_groups_at(&sum->groups, (size_t)number * PHASES + i);
        if (!group ||
            ((i != QUEUE || times[i] > 0) && nvl_groups_add(&sum->groups, group, times[i])))
            return -ENOMEM;
    }
    return 0;
}

static int add_kernels(struct sum *sum)
{
    const struct nvl_gpu_ops *gpu = &sum->model->gpu;
    int status = 0;
    sum->unlaunched = 0;
    for (size_t id = 1; id < gpu->all.count && !status; id++) {
        const struct nvl_gpu_op *op = NVL_ROW(gpu->all, id);
        if (op->kind != NVTXLITE_KERNEL || !nvl_gpu_op_is_kept(gpu, op))
            continue;
        sum->unlaunched += !op->call;
        status = op->call ? add_kernel(sum, op) : 0;
    }
    return status;
}

static int make_rows(struct sum *sum)
{
    int status;
    do
        status = add_kernels(sum);
    while (!status && (status = nvl_groups_need_replay(&sum->groups)) > 0);
    for (size_t number = 0; number < nvl_dict_count(&sum->keys) && !status; number++) {
        struct row row = {*(const struct key *)(const void *)nvl_dict_text(&sum->keys, number)};
        for (size_t i = 0; i < PHASES; i++)
            row.times[i] = &nvl_groups_at(&sum->groups, number * PHASES + i)->times;
        status = NVL_ARRAY_ADD(sum->rows, row);
    }
    return status;
}

static double mean_total(const struct row *row)
{
    struct nvl_moments total = nvl_distribution_moments(row->times[TOTAL]);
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
    const struct sum *sum = context;
    const struct row *row = &sum->rows.items[index];
    uint32_t process = (uint32_t)(row->key.thread >> 32);
    *cells++ = NVL_INTEGER_CELL(nvtxlite_trace_process(sum->model->filter->trace, process)->pid);
    *cells++ = NVL_INTEGER_CELL((uint32_t)row->key.thread);
    *cells++ = NVL_INTEGER_CELL((int64_t)row->key.device);
    *cells++ = NVL_INTEGER_CELL(nvl_distribution_moments(row->times[TOTAL]).count);
    *cells++ = NVL_INTEGER_CELL(nvl_distribution_moments(row->times[QUEUE]).count);
    for (int i = 0; i < PHASES; i++, cells += 5)
        nvl_fill_statistics(row->times[i], cells);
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
    struct sum sum = {&report->model, .groups.budget = NVL_EXACT_BUDGET};
    int status = nvl_model_need(&report->model, NVL_LAUNCHES);
    nvl_note_untimed_work(report, NVTXLITE_KIND_BIT(NVTXLITE_KERNEL));
    if (!status)
        status = make_rows(&sum);
    if (sum.unlaunched)
        nvl_report_note(report, "Left out: %s whose launch was not recorded.",
                        nvl_format_count(sum.unlaunched, "kernel", "kernels").text);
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
    nvl_groups_free(&sum.groups);
    free(sum.rows.items);
    nvl_dict_free(&sum.keys);
    return status;
}
