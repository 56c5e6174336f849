/* waits.c - the model's waits and holds, as spans. */
#include "export/timeline/layout.h"

#include <inttypes.h>

/* A span with the name and attributes that all of the object's waits and holds share. */
static void describe_object(struct nvl_layout *layout, uint32_t id, struct nvl_span *span)
{
    const struct nvl_waits *waits = &layout->model.waits;
    const struct nvl_sync_object *object = NVL_ROW(waits->objects, id);
    const struct nvl_sync_creation *creation = NVL_ROW(waits->creations, object->creation);
    struct nvtxlite_event event = creation->event;
    event.fields = &creation->fields;
    event.label = object->label;
    nvtxlite_trace_label(layout->trace, event.label, &event.domain, &event.name);
    if (!*event.name)
        event.name = nvl_layout_text(layout, "sync %#" PRIx64, object->address);
    nvl_span_copy(span, &event);
}

void nvl_waits_queue(struct nvl_layout *layout)
{
    const struct nvl_waits *waits = &layout->model.waits;
    struct nvl_span span;
    nvl_layout_fail(layout, nvl_model_need(&layout->model, NVL_SYNC_WAITS));
    for (uint32_t id = 1, object = 0; id < waits->all.count && !layout->status; id++) {
        const struct nvl_wait *wait = NVL_ROW(waits->all, id);
        if (wait->implied && wait->kind == NVTXLITE_SYNC_ACQUIRE)
            continue;
        if (wait->object != object)
            describe_object(layout, object = wait->object, &span);
        span.event.kind = wait->kind;
        span.event.thread = nvtxlite_trace_thread(layout->trace, wait->thread);
        span.event.start = wait->start;
        span.event.end = wait->end;
        span.outcome.end_thread = nvtxlite_trace_thread(layout->trace, wait->end_thread);
        span.outcome.state = wait->state;
        nvl_layout_queue(layout, &span);
    }
}
