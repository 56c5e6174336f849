#include "analysis/earlier.h"

#include <errno.h>

struct pass {
    struct nvl_lens *lens;
    nvl_earlier_callback *callback;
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
    if (pass->lens->query.fold && like.kind <= NVTXLITE_START) {
        int64_t label = nvl_lens_fold(pass->lens, like.label);
        if (label < 0)
            return -ENOMEM;
        like.label = (uint32_t)label;
        nvtxlite_trace_label(pass->lens->trace, like.label, &like.domain, &like.name);
    }
    return pass->callback(pass->context, &like, event->fields);
}

int nvl_earlier_scan(struct nvl_lens *lens, nvl_earlier_callback *callback, void *context)
{
    struct nvtxlite_visitor visitor = {&(struct pass){lens, callback, context}, .event = pass_on,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_EARLIER)};
    return lens->filters ? 0 : nvtxlite_trace_scan(lens->trace, &visitor);
}
