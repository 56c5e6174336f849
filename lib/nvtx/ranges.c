/* ranges.c - the hot path: marks, pushes, pops, starts and ends.
 *
 * About thirty instructions can run unseen while the clock is being read, so an entry point itself
 * handles only the plainest event. It jumps to a second attempt for a name that changes or an event
 * with a style, and either jumps to general.c for anything else. None of them calls anything.
 */
#define NVL_LEAF_CALLS
#include "nvtx/general.h"
#include "nvtx/quick.h"
#include "record/literals.h"

#define PLAIN ((struct nvl_style){0})

NVL_INLINE bool left_out(enum nvtxlite_kind kind, uint32_t domain, unsigned door, uint64_t *result)
{
    if (kind != NVTXLITE_PUSH)
        return kind == NVTXLITE_MARK && !(door & NVL_GATE_SELECTIVE);
    int level = 0;
    bool done = nvl_skip(1, domain, door, &level);
    *result = (uint64_t)level;
    return done;
}

NVL_INLINE unsigned door_of(nvtxDomainHandle_t domain)
{
    return NVL_LIKELY((uintptr_t)domain < NVL_DOORS) ? nvl_door((uintptr_t)domain)
                                                     : NVL_GATE_SELECTIVE;
}

NVL_INLINE bool by_content(enum nvtxlite_kind kind, const char *text, uint64_t *result)
{
    uint32_t name;
    return NVL_LIKELY(text && nvl_lookup_quick(text, &name)) &&
           NVL_LIKELY(nvl_quick(kind, 0, name, PLAIN, result));
}

NVL_INLINE bool with_style(enum nvtxlite_kind kind, nvtxDomainHandle_t domain,
                           nvl_attributes attributes, uint64_t *result)
{
    uint32_t name;
    nvtxMessageValue_t message = attributes->message;
    if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII) {
        enum nvl_literal_answer answer = nvl_literal_find(message.ascii, &name);
        if (answer != NVL_LITERAL_FOUND && (answer == NVL_LITERAL_NEWS || !message.ascii ||
                                            !nvl_lookup_quick(message.ascii, &name)))
            return false;
    } else if (NVL_UNLIKELY(attributes->messageType != NVTX_MESSAGE_TYPE_REGISTERED ||
                            !nvl_string_id(message.registered, &name))) {
        return false;
    }
    return NVL_LIKELY(attributes->payloadType != NVL_PAYLOAD_EXTENDED) &&
           NVL_LIKELY(nvl_quick(kind, (uintptr_t)domain, name, nvl_style_of(attributes), result));
}

static NVL_NOINLINE int push_by_content(const char *text)
{
    uint64_t level;
    if (by_content(NVTXLITE_PUSH, text, &level))
        return (int)level;
    return nvl_general_text(text, NVTXLITE_PUSH);
}

static NVL_NOINLINE int push_with_style(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    uint64_t level;
    if (with_style(NVTXLITE_PUSH, domain, attributes, &level))
        return (int)level;
    return nvl_general_attributes(domain, attributes, NVTXLITE_PUSH);
}

/* Only a push has its second attempt apart. */
NVL_INLINE bool with_text(enum nvtxlite_kind kind, const char *text, uint64_t *result, bool *again)
{
    uint32_t name, door = nvl_door(0);
    if (NVL_UNLIKELY(door))
        return left_out(kind, 0, door, result);
    enum nvl_literal_answer answer = nvl_literal_find(text, &name);
    if (NVL_LIKELY(answer == NVL_LITERAL_FOUND))
        return NVL_LIKELY(nvl_quick(kind, 0, name, PLAIN, result));
    if (again)
        *again = answer == NVL_LITERAL_OTHER;
    return !again && answer == NVL_LITERAL_OTHER && by_content(kind, text, result);
}

NVL_INLINE bool with_attributes(enum nvtxlite_kind kind, nvtxDomainHandle_t domain,
                                nvl_attributes attributes, uint64_t *result, bool *again)
{
    uint32_t name, door = door_of(domain);
    if (NVL_UNLIKELY(door))
        return left_out(kind, (uintptr_t)domain, door, result);
    if (NVL_UNLIKELY(!attributes || attributes->size < sizeof *attributes))
        return false;
    if (!again)
        return with_style(kind, domain, attributes, result);
    _Static_assert(offsetof(nvtxEventAttributes_t, colorType) ==
                       offsetof(nvtxEventAttributes_t, category) + 4,
                   "one word holds both");
    *again = NVL_UNLIKELY(nvl_word_at((const char *)&attributes->category) |
                          (uint32_t)attributes->payloadType) ||
             NVL_UNLIKELY(attributes->messageType != NVTX_MESSAGE_TYPE_REGISTERED);
    return NVL_LIKELY(!*again && nvl_string_id(attributes->message.registered, &name) &&
                      nvl_quick(kind, (uintptr_t)domain, name, PLAIN, result));
}

int nvl_RangePushA(const char *name)
{
    uint64_t level;
    bool again = false;
    if (with_text(NVTXLITE_PUSH, name, &level, &again))
        return (int)level;
    return again ? push_by_content(name) : nvl_general_text(name, NVTXLITE_PUSH);
}

NVL_INLINE int push(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    uint64_t level;
    bool again = false;
    if (with_attributes(NVTXLITE_PUSH, domain, attributes, &level, &again))
        return (int)level;
    return again ? push_with_style(domain, attributes)
                 : nvl_general_attributes(domain, attributes, NVTXLITE_PUSH);
}

int nvl_DomainRangePushEx(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    return push(domain, attributes);
}

int nvl_RangePushEx(nvl_attributes attributes)
{
    return push(NULL, attributes);
}

NVL_INLINE int pop(nvtxDomainHandle_t domain, unsigned door)
{
    int level;
    size_t number = (uintptr_t)domain;
    uint32_t tag = nvl_short_tag(NVL_FORM_POP, number, 0);
    if (NVL_UNLIKELY(door) ? nvl_skip(-1, number, door, &level)
                           : NVL_LIKELY(nvl_fast(-1, number, tag, NULL, 1, &level)))
        return level;
    return nvl_general_pop(domain);
}

int nvl_RangePop(void)
{
    return pop(NULL, nvl_door(0));
}

int nvl_DomainRangePop(nvtxDomainHandle_t domain)
{
    return pop(domain, door_of(domain));
}

void nvl_MarkA(const char *name)
{
    uint64_t unused;
    if (!with_text(NVTXLITE_MARK, name, &unused, NULL))
        nvl_general_text(name, NVTXLITE_MARK);
}

void nvl_DomainMarkEx(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    uint64_t unused;
    if (!with_attributes(NVTXLITE_MARK, domain, attributes, &unused, NULL))
        nvl_general_attributes(domain, attributes, NVTXLITE_MARK);
}

void nvl_MarkEx(nvl_attributes attributes)
{
    nvl_DomainMarkEx(NULL, attributes);
}

nvtxRangeId_t nvl_RangeStartA(const char *name)
{
    uint64_t id;
    if (with_text(NVTXLITE_START, name, &id, NULL))
        return id;
    return nvl_general_start_text(name);
}

nvtxRangeId_t nvl_DomainRangeStartEx(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    uint64_t id;
    if (with_attributes(NVTXLITE_START, domain, attributes, &id, NULL))
        return id;
    return nvl_general_start_attributes(domain, attributes);
}

nvtxRangeId_t nvl_RangeStartEx(nvl_attributes attributes)
{
    return nvl_DomainRangeStartEx(NULL, attributes);
}

void nvl_DomainRangeEnd(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    if (NVL_UNLIKELY(!id || id & (NVL_ID_DROPPED | NVL_ID_WINDOW) || door_of(domain) ||
                     !nvl_quick_with_id(NVTXLITE_END, (uintptr_t)domain, 0, id)))
        nvl_general_end(nvl_domain_of(domain), id);
}

void nvl_RangeEnd(nvtxRangeId_t id)
{
    nvl_DomainRangeEnd(NULL, id);
}
