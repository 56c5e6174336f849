#include "report/gpu/utilisation.h"

static bool is_on_chosen_device(const struct nvl_model *model, const struct nvl_gpu_op *op)
{
    struct nvl_filter *filter = model->filter;
    if (!filter->filters)
        return true;
    filter->applied |= NVL_WINDOW_FILTERS;
    return nvl_filter_keeps_device(filter, nvl_gpu_op_fields(&model->gpu, op)->gpu.device);
}

static void add_times(struct nvl_utilisation *usage, enum nvl_role role, int64_t start, int64_t end)
{
    nvl_interval_union_add(&usage->busy, start, end);
    nvl_interval_union_add(&usage->roles[role], start, end);
    for (enum nvl_role other = NVL_COPY; other < NVL_ROLES; other++)
        if (role == other || role == NVL_COMPUTE)
            nvl_interval_union_add(&usage->or_compute[other], start, end);
}

bool nvl_utilisation_next(struct nvl_utilisation *usage)
{
    const struct nvl_model *model = usage->model;
    uint32_t id = usage->op ? usage->gap.after + 1 : usage->device->first_op;
    while (id < usage->device->end_op && !is_on_chosen_device(model, NVL_ROW(model->gpu.all, id)))
        id++;
    if (id >= usage->device->end_op)
        return false;

    const struct nvl_gpu_op *op = NVL_ROW(model->gpu.all, id);
    int64_t from = model->filter->from, to = model->filter->to;
    if (!usage->op) {
        usage->start = NVL_MAX(op->start, from);
        usage->latest_end = op->end;
        usage->gap.before = id;
    } else if (usage->op->end > usage->latest_end) {
        usage->latest_end = usage->op->end;
        usage->gap.before = usage->gap.after;
    }
    usage->gap = (struct nvl_gap){NVL_MAX(usage->latest_end, from), NVL_MIN(op->start, to),
                                  usage->gap.before, id};
    usage->op = op;
    usage->op_start = NVL_MAX(op->start, from);
    usage->op_end = NVL_MIN(op->end, to);
    usage->end = NVL_MAX(usage->start, NVL_MIN(NVL_MAX(usage->latest_end, op->end), to));
    add_times(usage, op->role, usage->op_start, usage->op_end);
    return true;
}
