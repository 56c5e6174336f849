#include "drain/flight/retained_state.h"

#include "base/hash.h"
#include "trace/note_texts.h"

#include <stdlib.h>

/* Past this, further names and start/end ranges are not carried. Open pushes always are. */
#define MAX_CARRIED 65536

struct nvl_carried {
    struct nvtxlite_event event;
    union nvtxlite_fields fields;
    size_t order;
};

static struct nvl_carried *append(struct nvl_retained *carry, const struct nvtxlite_event *event)
{
    struct nvl_carried *carried = NVL_ARRAY_PUSH(carry->events);
    if (carried)
        *carried = (struct nvl_carried){*event, *event->fields, carry->events.count};
    return carried;
}

/* What the event is about, within its process. A later one about the same replaces it. */
static uint64_t subject(const struct nvtxlite_event *event)
{
    const union nvtxlite_fields *fields = event->fields;
    switch (event->kind) {
    case NVTXLITE_SYNC_CREATE:
    case NVTXLITE_SYNC_DESTROY:
        return nvl_hash_pair(NVTXLITE_SYNC_CREATE, fields->range.id);
    case NVTXLITE_NAME:
    case NVTXLITE_UNNAME:
        return fields->object.resource
                   ? nvl_hash_pair(NVTXLITE_UNNAME, fields->object.resource)
                   : nvl_hash_pair(nvl_hash_pair(fields->object.type, fields->object.id),
                                   (uintptr_t)event->domain);
    case NVTXLITE_DEVICE:
        return nvl_hash_pair(NVTXLITE_DEVICE, fields->device.id);
    case NVTXLITE_NOTE:
    case NVTXLITE_LOSS:
        return nvl_hash_pair(event->kind, event->label);
    default:
        return 0;
    }
}

static bool of_the_capture(unsigned kind)
{
    return kind == NVTXLITE_NOTE || kind == NVTXLITE_LOSS;
}

int nvl_retained_event(struct nvl_retained *carry, const struct nvtxlite_event *event)
{
    const struct nvtxlite_process *process = event->thread->process;
    if (event->kind == NVTXLITE_THREAD_END || event->kind == NVTXLITE_PROCESS_END)
        return nvl_map_put(&carry->ended,
                           event->kind == NVTXLITE_THREAD_END ? (uintptr_t)event->thread
                                                              : (uintptr_t)process,
                           0, 1);
    uint64_t about = subject(event), owner = of_the_capture(event->kind) ? 0 : process->id;
    uint64_t place = about ? nvl_map_get(&carry->places, owner, about) : 0;
    bool withdraws = event->kind == NVTXLITE_SYNC_DESTROY || event->kind == NVTXLITE_UNNAME;
    struct nvl_carried *carried = place ? &carry->events.items[place - 1] : NULL;
    if (carried && event->kind == NVTXLITE_LOSS) {
        uint64_t *count = &carried->fields.loss.count;
        if (__builtin_add_overflow(*count, event->fields->loss.count, count))
            *count = NVTXLITE_UNKNOWN;
        carried->fields.loss.ends += event->fields->loss.ends;
    } else if (carried && withdraws) {
        /* The last takes its place, so that short-lived objects use no room. */
        *carried = carry->events.items[--carry->events.count];
        nvl_map_remove(&carry->places, owner, about);
        carried->event.fields = &carried->fields;
        if (place <= carry->events.count)
            return nvl_map_put(
                &carry->places,
                of_the_capture(carried->event.kind) ? 0 : carried->event.thread->process->id,
                subject(&carried->event), place);
    } else if (carried) {
        *carried = (struct nvl_carried){*event, *event->fields, carried->order};
    } else if (about && !withdraws && (!owner || carry->events.count < MAX_CARRIED)) {
        return append(carry, event) ? nvl_map_put(&carry->places, owner, about, carry->events.count)
                                    : -ENOMEM;
    }
    return 0;
}

int nvl_retained_open(struct nvl_retained *carry, const struct nvtxlite_event *event)
{
    bool room = event->kind == NVTXLITE_PUSH || carry->events.count < 2 * (size_t)MAX_CARRIED;
    return !room || append(carry, event) ? 0 : -ENOMEM;
}

int nvl_retained_lost(struct nvl_retained *carry, const struct nvtxlite_event *event)
{
    union nvtxlite_fields fields = {.loss = {1}};
    return nvl_retained_event(carry,
                              &(struct nvtxlite_event){NVTXLITE_LOSS, .label = UINT32_MAX,
                                                       .name = NVL_FULL_CAUSE, .domain = "nvtx",
                                                       .start = event->start, .end = event->start,
                                                       .thread = event->thread, .fields = &fields});
}

static int end_chunk(struct nvl_retained *carry)
{
    if (nvl_encoder_empty(&carry->encoder))
        return 0;
    int status = nvl_encoder_pack(&carry->encoder, &carry->packed);
    nvl_buffer_append(carry->out, carry->packed.data, carry->packed.size);
    nvl_encoder_next(&carry->encoder, true);
    return status ? status : carry->out->failed ? -ENOMEM : 0;
}

static void change_lane(struct nvl_retained *carry, struct nvl_lane lane)
{
    nvl_encoder_release(&carry->encoder, &carry->lane);
    carry->lane = lane;
}

int nvl_retained_begin_writing(struct nvl_retained *carry, const struct nvtxlite_trace *trace,
                               struct nvl_buffer *out)
{
    /* The first process of a capture is its launch, or has been the ledger's before. */
    const struct nvtxlite_process *first = nvtxlite_trace_process(trace, 0);
    carry->trace = trace;
    carry->out = out;
    carry->encoder.line = NVL_IDENTITY_LINE;
    change_lane(carry, (struct nvl_lane){.process = first});
    return first ? 0 : -ENODATA;
}

int nvl_retained_write(struct nvl_retained *carry, const struct nvtxlite_event *event)
{
    nvl_encoder_select(&carry->encoder, &carry->lane);
    nvl_encoder_event(&carry->encoder, event, (uint64_t)event->start + NVL_IDENTITY_LINE.ticks);
    return nvl_encoder_full(&carry->encoder) ? end_chunk(carry) : 0;
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct nvl_carried *a = left, *b = right;
    int order = NVL_ORDER(a->event.thread->index, b->event.thread->index);
    order = order ? order : NVL_ORDER(a->event.start, b->event.start);
    return order ? order : NVL_ORDER(a->order, b->order);
}

static bool outlived(const struct nvl_retained *carry, const struct nvl_carried *carried)
{
    const struct nvtxlite_thread *thread = carried->event.thread;
    bool of_thread = carried->event.kind == NVTXLITE_PUSH ||
                     (carried->event.kind == NVTXLITE_NAME &&
                      carried->fields.object.type == NVTXLITE_OBJECT_THREAD &&
                      carried->fields.object.id == (uint64_t)thread->tid);
    return !of_the_capture(carried->event.kind) &&
           (nvl_map_get(&carry->ended, (uintptr_t)thread->process, 0) ||
            (of_thread && nvl_map_get(&carry->ended, (uintptr_t)thread, 0)));
}

int nvl_retained_finish(struct nvl_retained *carry)
{
    /* Only a range needs its true time. The rest should not stretch the trace back to its start. */
    for (size_t i = 0; i < carry->events.count; i++) {
        struct nvtxlite_event *event = &carry->events.items[i].event;
        if (event->kind > NVTXLITE_END)
            event->start = event->end =
                NVL_MAX(NVL_MAX(event->start, event->thread->last), carry->not_before);
    }
    NVL_ARRAY_SORT(carry->events, by_thread_and_time);
    const struct nvtxlite_thread *thread = NULL;
    int status = 0;
    for (size_t i = 0; i < carry->events.count && !status; i++) {
        struct nvl_carried *carried = &carry->events.items[i];
        if (outlived(carry, carried))
            continue;
        if (carried->event.thread != thread) {
            thread = carried->event.thread;
            change_lane(carry, (struct nvl_lane){thread->process,
                                                 carry->trace->threads.items[thread->index]->serial,
                                                 thread->tid, thread->name});
        }
        carried->event.fields = &carried->fields;
        status = nvl_retained_write(carry, &carried->event);
    }
    return status ? status : end_chunk(carry);
}

void nvl_retained_free(struct nvl_retained *carry)
{
    change_lane(carry, (struct nvl_lane){0});
    nvl_encoder_free(&carry->encoder);
    nvl_buffer_free(&carry->packed);
    nvl_map_free(&carry->places);
    nvl_map_free(&carry->ended);
    free(carry->events.items);
}
