#include "model/launches.h"

#include <errno.h>

struct filling {
    struct nvl_gpu_join *join;
    struct nvl_groups *groups;
    nvl_work_callback *each;
    void *context;
};

static int add_work(void *context, const struct nvtxlite_event *work)
{
    const struct filling *filling = context;
    struct nvl_filter *filter = filling->groups->filter;
    if (!nvl_groups_timed(filling->groups, work) || !nvl_filter_covers(filter, work))
        return 0;
    int64_t name = nvl_filter_operation(filter, work);
    if (name < 0 || nvl_gpu_join_work(filling->join, work, (uint32_t)name))
        return -ENOMEM;
    return filling->each ? filling->each(filling->context, work,
                                         nvl_filter_operation_name(filter, (size_t)name))
                         : 0;
}

static int add_call(void *join, const struct nvtxlite_event *call)
{
    return nvl_gpu_join_call(join, call);
}

int nvl_launches_join(struct nvl_gpu_join *join, struct nvl_groups *groups, uint64_t kinds,
                      nvl_work_callback *each, void *context)
{
    struct filling filling = {join, groups, each, context};
    struct nvtxlite_visitor work = {&filling, .event = add_work, .kinds = kinds};
    struct nvtxlite_visitor calls = {join, .event = add_call,
                                     .kinds = NVTXLITE_KIND_BIT(NVTXLITE_CUDA_API)};
    join->across_threads = groups->filter->query.across_threads;
    int status = nvtxlite_trace_scan(groups->filter->trace, &work);
    if (!status && join->work.count)
        status = nvtxlite_trace_scan(groups->filter->trace, &calls);
    nvl_gpu_join_seal(join);
    return status;
}
