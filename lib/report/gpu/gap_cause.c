#include "report/gpu/gap_cause.h"

#include "base/pattern.h"
#include "stats/distribution.h"

#define MAX_FUNCTIONS 32 /* told apart in one gap */

struct nvl_cuda_function nvl_cuda_function_named(const char *name)
{
    bool pooled = strstr(name, "Async");
    return (struct nvl_cuda_function){
        name, !pooled && nvl_patterns_match("*Malloc*,*MemAlloc*,*HostAlloc*,*HostRegister*", name),
        !pooled && nvl_patterns_match("*Free*,*HostUnregister*", name),
        nvl_patterns_match("*Synchronize*,*Memcpy*", name)};
}

/* Without memory it is only slower. */
struct nvl_cuda_function nvl_cuda_function_of(struct nvl_gap_causes *causes,
                                              const struct nvl_api_call *call)
{
    struct nvl_cuda_function *known = NVL_ARRAY_AT(causes->functions, call->label);
    if (known && known->name)
        return *known;
    const char *domain, *name;
    nvtxlite_trace_label(causes->model->filter->trace, call->label, &domain, &name);
    struct nvl_cuda_function function = nvl_cuda_function_named(name);
    if (known)
        *known = function;
    return function;
}

static const struct nvl_api_call *launch_of(const struct nvl_model *model, uint32_t op)
{
    uint32_t call = NVL_ROW(model->gpu.all, op)->call;
    return call ? NVL_ROW(model->calls.all, call) : NULL;
}

uint32_t nvl_gap_place(struct nvl_gap_causes *causes, const struct nvl_gap *gap)
{
    const struct nvl_model *model = causes->model;
    const struct nvl_api_call *launch = launch_of(model, gap->after),
                              *earlier = launch_of(model, gap->before);
    if (!launch)
        return 0;
    bool late = launch->end > gap->start;
    uint32_t place =
        nvl_range_place_near(&model->ranges, &causes->place_cursor, launch->thread,
                             late ? gap->start : launch->start, late ? gap->end : launch->start);
    /* A worker that had nothing to do is explained by the thread that launched the earlier work. */
    if (!place && late && earlier)
        place = nvl_range_place_near(&model->ranges, &causes->place_cursor, earlier->thread,
                                     gap->start, gap->end);
    return place;
}

struct nvl_cause nvl_gap_cause(struct nvl_gap_causes *causes, const struct nvl_gap *gap)
{
    const struct nvl_model *model = causes->model;
    const struct nvl_api_call *launch = launch_of(model, gap->after);
    struct nvl_cause cause = {launch, launch && launch->end > gap->start};
    if (!cause.late)
        return cause;

    struct {
        struct nvl_cuda_function function;
        int64_t time;
    } spent[MAX_FUNCTIONS];
    size_t count = 0;
    for (uint32_t id = NVL_ROW(model->gpu.all, gap->after)->call; id; id--) {
        const struct nvl_api_call *call = NVL_ROW(model->calls.all, id);
        if (call->outer)
            continue;
        if (call->thread != launch->thread || call->end <= gap->start)
            break;
        struct nvl_cuda_function function = nvl_cuda_function_of(causes, call);
        int64_t time = NVL_MIN(call->end, gap->end) - NVL_MAX(call->start, gap->start);
        size_t i = 0;
        while (i < count && spent[i].function.name != function.name)
            i++;
        if (i == count && count < MAX_FUNCTIONS)
            spent[count++] = (__typeof__(*spent)){function};
        if (i < count && time > 0)
            spent[i].time = nvl_add_capped(spent[i].time, time);
    }
    for (size_t i = 0; i < count; i++) {
        cause.in_calls =
            NVL_MIN(nvl_add_capped(cause.in_calls, spent[i].time), gap->end - gap->start);
        if (spent[i].function.allocates || spent[i].function.frees)
            cause.allocating =
                NVL_MIN(nvl_add_capped(cause.allocating, spent[i].time), cause.in_calls);
        if (spent[i].time > cause.in_call) {
            cause.call = spent[i].function;
            cause.in_call = spent[i].time;
        }
    }
    return cause;
}
