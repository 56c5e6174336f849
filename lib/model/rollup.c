#include "model/rollup.h"

#include <errno.h>

struct pass {
    struct nvl_filter *filter;
    nvl_rollup_callback *callback;
    void *context;
};

static int pass_on(void *context, const struct nvtxlite_event *event)
{
    const struct pass *pass = context;
    union nvtxlite_fields fields = {0};
    struct nvtxlite_event like = *event;
    like.kind = event->fields->earlier.kind % NVTXLITE_KIND_LIMIT;
    like.start = like.end = 1;
    like.fields = &fields;
    if (like.kind == NVTXLITE_MEMCPY)
        fields.gpu.copy_kind = event->fields->earlier.copy_kind;
    if (pass->filter->query.fold && like.kind <= NVTXLITE_START) {
        int64_t label = nvl_filter_fold(pass->filter, like.label);
        if (label < 0)
            return -ENOMEM;
        like.label = (uint32_t)label;
        nvtxlite_trace_label(pass->filter->trace, like.label, &like.domain, &like.name);
    }
    return pass->callback(pass->context, &like, event->fields);
}

int nvl_rollup_scan(struct nvl_filter *filter, nvl_rollup_callback *callback, void *context)
{
    struct nvtxlite_visitor visitor = {&(struct pass){filter, callback, context}, .event = pass_on,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_EARLIER)};
    return filter->filters ? 0 : nvtxlite_trace_scan(filter->trace, &visitor);
}
