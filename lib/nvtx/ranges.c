/* ranges.c - the hot path: marks, pushes, pops, starts and ends.
 *
 * Each function makes one attempt inline, and otherwise jumps to general.c.
 */
#define NVL_LEAF_CALLS
#include "nvtx/general.h"
#include "nvtx/quick.h"
#include "record/lookup.h"

NVL_INLINE bool left_out(enum nvtxlite_kind kind, uint32_t domain, unsigned gate, uint64_t *result)
{
    if (kind != NVTXLITE_PUSH)
        return kind == NVTXLITE_MARK && !(gate & NVL_GATE_SELECTIVE);
    int level = 0;
    bool done = nvl_skip(1, domain, gate, &level);
    *result = (uint64_t)level;
    return done;
}

NVL_INLINE bool with_text(enum nvtxlite_kind kind, const char *text, uint64_t *result)
{
    uint32_t name, gate = nvl_gate(0);
    if (NVL_UNLIKELY(gate))
        return left_out(kind, 0, gate, result);
    return NVL_LIKELY(text && nvl_lookup_quick(text, &name)) &&
           NVL_LIKELY(nvl_quick(kind, 0, name, (struct nvl_style){0}, result));
}

NVL_INLINE bool with_attributes(enum nvtxlite_kind kind, nvtxDomainHandle_t domain,
                                nvl_attributes attributes, uint64_t *result)
{
    uint32_t number = nvl_domain_of(domain), gate = nvl_gate(number);
    if (NVL_UNLIKELY(gate))
        return left_out(kind, number, gate, result);
    if (NVL_UNLIKELY(!attributes || attributes->size < sizeof *attributes ||
                     attributes->payloadType == NVL_PAYLOAD_EXTENDED))
        return false;
    uint32_t name;
    nvtxMessageValue_t message = attributes->message;
    bool named = attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED
                     ? nvl_string_id(message.registered, &name)
                     : attributes->messageType == NVTX_MESSAGE_TYPE_ASCII && message.ascii &&
                           nvl_lookup_quick(message.ascii, &name);
    return NVL_LIKELY(named) &&
           NVL_LIKELY(nvl_quick(kind, number, name, nvl_style_of(attributes), result));
}

int nvl_RangePushA(const char *name)
{
    uint64_t level;
    if (with_text(NVTXLITE_PUSH, name, &level))
        return (int)level;
    return nvl_general_text(name, NVTXLITE_PUSH);
}

int nvl_DomainRangePushEx(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    uint64_t level;
    if (with_attributes(NVTXLITE_PUSH, domain, attributes, &level))
        return (int)level;
    return nvl_general_attributes(domain, attributes, NVTXLITE_PUSH);
}

int nvl_RangePushEx(nvl_attributes attributes)
{
    return nvl_DomainRangePushEx(NULL, attributes);
}

NVL_INLINE int pop(uint32_t domain)
{
    int level;
    unsigned gate = nvl_gate(domain);
    if (NVL_UNLIKELY(gate) ? nvl_skip(-1, domain, gate, &level)
                           : NVL_LIKELY(nvl_fast(-1, domain, nvl_short_tag(NVL_FORM_POP, domain, 0),
                                                 NULL, 1, &level)))
        return level;
    return nvl_general_pop(domain);
}

int nvl_RangePop(void)
{
    return pop(0);
}

int nvl_DomainRangePop(nvtxDomainHandle_t domain)
{
    return pop(nvl_domain_of(domain));
}

void nvl_MarkA(const char *name)
{
    uint64_t unused;
    if (!with_text(NVTXLITE_MARK, name, &unused))
        nvl_general_text(name, NVTXLITE_MARK);
}

void nvl_DomainMarkEx(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    uint64_t unused;
    if (!with_attributes(NVTXLITE_MARK, domain, attributes, &unused))
        nvl_general_attributes(domain, attributes, NVTXLITE_MARK);
}

void nvl_MarkEx(nvl_attributes attributes)
{
    nvl_DomainMarkEx(NULL, attributes);
}

nvtxRangeId_t nvl_RangeStartA(const char *name)
{
    uint64_t id;
    if (with_text(NVTXLITE_START, name, &id))
        return id;
    return nvl_general_start_text(name);
}

nvtxRangeId_t nvl_DomainRangeStartEx(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    uint64_t id;
    if (with_attributes(NVTXLITE_START, domain, attributes, &id))
        return id;
    return nvl_general_start_attributes(domain, attributes);
}

nvtxRangeId_t nvl_RangeStartEx(nvl_attributes attributes)
{
    return nvl_DomainRangeStartEx(NULL, attributes);
}

void nvl_DomainRangeEnd(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    uint32_t number = nvl_domain_of(domain);
    if (NVL_UNLIKELY(!id || id & (NVL_ID_DROPPED | NVL_ID_WINDOW) ||
                     !nvl_quick_with_id(NVTXLITE_END, number, 0, id)))
        nvl_general_end(number, id);
}

void nvl_RangeEnd(nvtxRangeId_t id)
{
    nvl_DomainRangeEnd(NULL, id);
}
