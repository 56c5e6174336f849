/* fast_path.h - marks and ranges as records for the fast path of record/ring_write.h.
 *
 * Each function returns false, having recorded nothing, when the event needs the general path.
 */
#ifndef NVL_NVTX_FAST_PATH_H
#define NVL_NVTX_FAST_PATH_H

#include "base/schema.h"
#include "nvtx/handles.h"
#include "record/ring_write.h"
#include "record/select.h"

/* Threads take range ids in blocks of this many. The first of a block is never used. */
#define NVL_ID_BLOCK 4096u

/* Set in the id of a start that was dropped, so that its end is left out too. */
#define NVL_ID_DROPPED (UINT64_C(1) << 63)

/* Set in the id of a start that opened a window of the capture range. */
#define NVL_ID_WINDOW (UINT64_C(1) << 62)

/* An event's attributes, apart from its name. All zero for a plain event. */
struct nvl_style {
    uint32_t flags, payload_type;
    uint32_t category, color;
    uint64_t payload;
};

/* `attributes` has its full size. Extended payloads are no part of a style. */
NVL_INLINE struct nvl_style nvl_style_of(nvl_attributes attributes)
{
    struct nvl_style style = {.category = attributes->category};
    if (attributes->colorType == NVTX_COLOR_ARGB) {
        style.flags = NVTXLITE_HAS_COLOR;
        style.color = attributes->color;
    }
    uint32_t type = (uint32_t)attributes->payloadType;
    if (type >= NVTXLITE_PAYLOAD_U64 && type <= NVTXLITE_PAYLOAD_FLOAT) {
        style.payload_type = type;
        style.payload = type < NVTXLITE_PAYLOAD_U32 ? attributes->payload.ullValue
                                                    : attributes->payload.uiValue;
    }
    return style;
}

NVL_INLINE uint64_t nvl_style_word(struct nvl_style style)
{
    return (uint64_t)style.color << 32 | style.category;
}

/* A push or a mark. */
NVL_INLINE bool nvl_fast_begin(struct nvl_thread *thread, uint64_t *at, enum nvtxlite_kind kind,
                               size_t domain, uint32_t name, struct nvl_style style,
                               uint32_t *level)
{
    int step = kind == NVTXLITE_PUSH;
    if (!(style.flags | style.payload_type | style.category))
        return nvl_fast_store(thread, at, step, domain,
                              nvl_short_tag(NVL_FORM_PUSH + kind, domain, name), NULL, 1, level);
    uint64_t more[] = {nvl_label_word(domain, name, 0), nvl_style_word(style), style.payload};
    if (!style.payload)
        return nvl_fast_store(thread, at, step, domain,
                              nvl_long_tag(kind, 3, style.flags, style.payload_type), more, 3,
                              level);
    more[0] = nvl_label_word(domain, name, NVL_SLOT(range.payload));
    return nvl_fast_store(thread, at, step, domain,
                          nvl_long_tag(kind, 4, style.flags, style.payload_type), more, 4, level);
}

NVL_INLINE bool nvl_fast_pop(struct nvl_thread *thread, uint64_t *at, size_t domain, int *level)
{
    return nvl_fast_store(thread, at, -1, domain, nvl_short_tag(NVL_FORM_POP, domain, 0), NULL, 1,
                          (uint32_t *)level);
}

/* The whole of an end, or of a step of a sync object. `domain` may be any number; `id` is not 0. */
NVL_INLINE bool nvl_fast_with_id(enum nvtxlite_kind kind, size_t domain, uint32_t name, uint64_t id)
{
    struct nvl_busy busy;
    if (domain >= NVL_FAST_DOMAINS || !nvl_enter(&busy))
        return false;
    uint64_t more[] = {nvl_label_word(domain, name, NVL_SLOT(range.id)), 0, id};
    bool done = nvl_fast_open(busy.thread, domain) &&
                nvl_fast_store(busy.thread, busy.thread->hot.cursor, 0, 0,
                               nvl_long_tag(kind, 4, 0, 0), more, 4, NULL);
    nvl_leave(busy);
    return done;
}

/* The id is taken while the thread is busy, out of a signal handler's reach. */
NVL_INLINE bool nvl_fast_start(struct nvl_thread *thread, uint64_t *at, size_t domain,
                               uint32_t name, struct nvl_style style, uint64_t *id)
{
    *id = thread->next_id;
    uint32_t tag =
        nvl_long_tag(NVTXLITE_START, style.payload ? 5 : 4, style.flags, style.payload_type);
    uint32_t present = NVL_SLOT(range.id) | (style.payload ? NVL_SLOT(range.payload) : 0);
    uint64_t label = nvl_label_word(domain, name, present), look = nvl_style_word(style);
    bool done =
        NVL_LIKELY(*id % NVL_ID_BLOCK) &&
        (style.payload
             ? nvl_fast_store(thread, at, 0, 0, tag, (uint64_t[]){label, look, style.payload, *id},
                              5, NULL)
             : nvl_fast_store(thread, at, 0, 0, tag, (uint64_t[]){label, look, *id}, 4, NULL));
    if (NVL_LIKELY(done))
        thread->next_id = *id + 1;
    return done;
}

/* A push, mark or start. Sets *result to what NVTX returns for it: a level or an id. */
NVL_INLINE bool nvl_fast_event(struct nvl_thread *thread, uint64_t *at, enum nvtxlite_kind kind,
                               size_t domain, uint32_t name, struct nvl_style style,
                               uint64_t *result)
{
    if (kind == NVTXLITE_START)
        return nvl_fast_start(thread, at, domain, name, style, result);
    uint32_t level = 0;
    bool done = nvl_fast_begin(thread, at, kind, domain, name, style, &level);
    *result = level;
    return done;
}

#endif
