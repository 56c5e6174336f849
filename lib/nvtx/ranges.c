/* ranges.c - the hot path: marks, pushes, pops, starts and ends.
 *
 * Every instruction here shows where the counter is quick to read, as on Intel's CPUs, and
 * `scripts/bench record` counts them. So an entry point itself handles only the plainest event. It
 * jumps to a second attempt for a name that changes or an event with a style, and either jumps to
 * slow_path.c for anything else. None of them calls anything.
 */
#define NVL_LEAF_CALLS
#include "nvtx/fast_path.h"
#include "nvtx/slow_path.h"
#include "record/name_cache_by_address.h"

#define PLAIN ((struct nvl_style){0})

/* A call that has the fast path. Its thread is busy until finish(). */
struct call {
    struct nvl_busy busy;
    uint64_t *at;
};

enum outcome {
    RESERVED,
    DONE,
    DECLINED, /* it needs the general path */
};

/* Deals with a push, pop or mark whose domain is stopped or excluded, without reading its name. */
NVL_INLINE bool left_out(struct nvl_thread *thread, enum nvtxlite_kind kind, size_t domain,
                         uint64_t *result)
{
    int level = 0;
    if (kind == NVTXLITE_START || (domain && domain != nvl_domain_of(nvl_handle(domain))))
        return false;
    unsigned gate = nvl_gate(domain);
    bool done = (gate & NVL_GATE_EXCLUDED || (gate == NVL_GATE_STOPPED && !thread->hot.limit)) &&
                (kind == NVTXLITE_MARK ||
                 nvl_skip(thread, kind == NVTXLITE_PUSH ? 1 : -1, domain, gate, &level));
    *result = (uint64_t)level;
    return done;
}

NVL_INLINE bool finish(struct call call, bool done)
{
    nvl_leave(call.busy);
    return done;
}

NVL_INLINE enum outcome reserve(struct call *call, enum nvtxlite_kind kind, size_t domain,
                                uint64_t *result)
{
    if (NVL_UNLIKELY(domain >= NVL_FAST_DOMAINS) || !nvl_enter(&call->busy))
        return DECLINED;
    call->at = call->busy.thread->hot.cursor;
    if (nvl_fast_open(call->busy.thread, domain))
        return RESERVED;
    return finish(*call, left_out(call->busy.thread, kind, domain, result)) ? DONE : DECLINED;
}

NVL_INLINE bool store(struct call call, enum nvtxlite_kind kind, size_t domain, uint32_t name,
                      struct nvl_style style, uint64_t *result)
{
    return NVL_LIKELY(nvl_fast_event(call.busy.thread, call.at, kind, domain, name, style, result));
}

NVL_INLINE bool store_push(struct call call, size_t domain, uint32_t tag, uint64_t *level)
{
    uint32_t reached = 0;
    bool done = nvl_fast_store(call.busy.thread, call.at, 1, domain, tag, NULL, 1, &reached);
    *level = reached;
    return done;
}

NVL_INLINE bool by_content(struct call call, enum nvtxlite_kind kind, const char *text,
                           uint64_t *result)
{
    uint32_t name;
    return NVL_LIKELY(text && nvl_lookup_quick(text, &name)) &&
           store(call, kind, 0, name, PLAIN, result);
}

NVL_INLINE bool with_style(struct call call, enum nvtxlite_kind kind, size_t domain,
                           nvl_attributes attributes, uint64_t *result)
{
    uint32_t name, push_tag;
    nvtxMessageValue_t message = attributes->message;
    if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII) {
        enum nvl_literal_answer answer = nvl_literal_find(message.ascii, &push_tag);
        if (answer == NVL_LITERAL_FOUND)
            name = NVL_TAG_NAME(push_tag);
        else if (answer == NVL_LITERAL_NEWS || !message.ascii ||
                 !nvl_lookup_quick(message.ascii, &name))
            return false;
    } else if (NVL_UNLIKELY(attributes->messageType != NVTX_MESSAGE_TYPE_REGISTERED ||
                            !nvl_string_id(message.registered, &name))) {
        return false;
    }
    return NVL_LIKELY(attributes->payloadType != NVL_PAYLOAD_EXTENDED) &&
           store(call, kind, domain, name, nvl_style_of(attributes), result);
}

NVL_INLINE bool has_full_size(nvl_attributes attributes)
{
    return NVL_LIKELY(attributes && attributes->size >= sizeof *attributes);
}

/* A mark or a start. Only a push has its second attempt apart. */
NVL_INLINE bool with_text(enum nvtxlite_kind kind, const char *text, uint64_t *result)
{
    struct call call;
    uint32_t push_tag;
    enum outcome outcome = reserve(&call, kind, 0, result);
    if (outcome != RESERVED)
        return outcome == DONE;
    enum nvl_literal_answer answer = nvl_literal_find(text, &push_tag);
    if (NVL_LIKELY(answer == NVL_LITERAL_FOUND))
        return finish(call, store(call, kind, 0, NVL_TAG_NAME(push_tag), PLAIN, result));
    return finish(call, answer == NVL_LITERAL_OTHER && by_content(call, kind, text, result));
}

NVL_INLINE bool with_attributes(enum nvtxlite_kind kind, size_t domain, nvl_attributes attributes,
                                uint64_t *result)
{
    struct call call;
    enum outcome outcome = reserve(&call, kind, domain, result);
    if (outcome != RESERVED)
        return outcome == DONE;
    return finish(call,
                  has_full_size(attributes) && with_style(call, kind, domain, attributes, result));
}

/* Takes up a reserved push again. The thread is all that a jump has to carry. */
NVL_INLINE struct call resume(struct nvl_thread *thread)
{
    return (struct call){{thread, nvl_self_offset}, thread->hot.cursor};
}

static NVL_NOINLINE int push_by_content(const char *text, struct nvl_thread *thread)
{
    uint64_t level = 0;
    struct call call = resume(thread);
    if (finish(call, by_content(call, NVTXLITE_PUSH, text, &level)))
        return (int)level;
    return nvl_slow_text(text, NVTXLITE_PUSH);
}

static NVL_NOINLINE int push_with_style(nvtxDomainHandle_t handle, nvl_attributes attributes,
                                        struct nvl_thread *thread)
{
    uint64_t level = 0;
    size_t domain = (uintptr_t)handle;
    struct call call = resume(thread);
    if (finish(call, with_style(call, NVTXLITE_PUSH, domain, attributes, &level)))
        return (int)level;
    return nvl_slow_attributes(handle, attributes, NVTXLITE_PUSH);
}

int nvl_RangePushA(const char *text)
{
    struct call call;
    uint64_t level = 0;
    uint32_t push_tag;
    enum outcome outcome = reserve(&call, NVTXLITE_PUSH, 0, &level);
    bool done = outcome == DONE;
    if (outcome == RESERVED) {
        enum nvl_literal_answer answer = nvl_literal_find(text, &push_tag);
        if (answer == NVL_LITERAL_OTHER)
            return push_by_content(text, call.busy.thread);
        done = finish(call, NVL_LIKELY(answer == NVL_LITERAL_FOUND) &&
                                store_push(call, 0, push_tag, &level));
    }
    return done ? (int)level : nvl_slow_text(text, NVTXLITE_PUSH);
}

/* Whether the attributes hold a registered name and nothing else. */
NVL_INLINE bool only_registered(nvl_attributes attributes)
{
    _Static_assert(offsetof(nvtxEventAttributes_t, colorType) ==
                       offsetof(nvtxEventAttributes_t, category) + 4,
                   "one word holds both");
    return NVL_LIKELY(!(nvl_word_at((const char *)&attributes->category) |
                        (uint32_t)attributes->payloadType)) &&
           NVL_LIKELY(attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED);
}

NVL_INLINE int push(nvtxDomainHandle_t handle, nvl_attributes attributes)
{
    struct call call;
    uint64_t level = 0;
    uint32_t name;
    size_t domain = (uintptr_t)handle;
    enum outcome outcome =
        has_full_size(attributes) ? reserve(&call, NVTXLITE_PUSH, domain, &level) : DECLINED;
    bool done = outcome == DONE;
    if (outcome == RESERVED) {
        if (!only_registered(attributes))
            return push_with_style(handle, attributes, call.busy.thread);
        nvtxStringHandle_t string = attributes->message.registered;
        uint32_t tag = nvl_short_tag(NVL_FORM_PUSH, domain, 0) + (uint32_t)(uintptr_t)string;
        done = finish(call, NVL_LIKELY(nvl_string_id(string, &name)) &&
                                store_push(call, domain, tag, &level));
    }
    return done ? (int)level : nvl_slow_attributes(handle, attributes, NVTXLITE_PUSH);
}

int nvl_DomainRangePushEx(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    return push(domain, attributes);
}

int nvl_RangePushEx(nvl_attributes attributes)
{
    return push(NULL, attributes);
}

NVL_INLINE int pop(nvtxDomainHandle_t handle)
{
    struct call call;
    uint64_t skipped = 0;
    int level = 0;
    size_t domain = (uintptr_t)handle;
    enum outcome outcome = reserve(&call, NVTXLITE_POP, domain, &skipped);
    if (outcome == RESERVED &&
        finish(call, NVL_LIKELY(nvl_fast_pop(call.busy.thread, call.at, domain, &level))))
        return level;
    return outcome == DONE ? (int)skipped : nvl_slow_pop(handle);
}

int nvl_RangePop(void)
{
    return pop(NULL);
}

int nvl_DomainRangePop(nvtxDomainHandle_t domain)
{
    return pop(domain);
}

void nvl_MarkA(const char *name)
{
    uint64_t unused;
    if (!with_text(NVTXLITE_MARK, name, &unused))
        nvl_slow_text(name, NVTXLITE_MARK);
}

void nvl_DomainMarkEx(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    uint64_t unused;
    if (!with_attributes(NVTXLITE_MARK, (uintptr_t)domain, attributes, &unused))
        nvl_slow_attributes(domain, attributes, NVTXLITE_MARK);
}

void nvl_MarkEx(nvl_attributes attributes)
{
    nvl_DomainMarkEx(NULL, attributes);
}

nvtxRangeId_t nvl_RangeStartA(const char *name)
{
    uint64_t id = 0;
    if (with_text(NVTXLITE_START, name, &id))
        return id;
    return nvl_slow_start_text(name);
}

nvtxRangeId_t nvl_DomainRangeStartEx(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    uint64_t id = 0;
    if (with_attributes(NVTXLITE_START, (uintptr_t)domain, attributes, &id))
        return id;
    return nvl_slow_start_attributes(domain, attributes);
}

nvtxRangeId_t nvl_RangeStartEx(nvl_attributes attributes)
{
    return nvl_DomainRangeStartEx(NULL, attributes);
}

void nvl_DomainRangeEnd(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    if (NVL_UNLIKELY(!id || id & (NVL_ID_DROPPED | NVL_ID_WINDOW) ||

                     !nvl_fast_with_id(NVTXLITE_END, (uintptr_t)domain, 0, id)))
        nvl_slow_end(nvl_domain_of(domain), id);
}

void nvl_RangeEnd(nvtxRangeId_t id)
{
    nvl_DomainRangeEnd(NULL, id);
}
