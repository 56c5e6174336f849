#include "nvtx/slow_path.h"

#include "nvtx/extensions/pack.h"
#include "nvtx/fast_path.h"

#include <errno.h>

/* A signal handler may take an id meanwhile, hence the exchange. */
static uint64_t take_id(void)
{
    static _Atomic uint64_t blocks;
    int saved = errno;
    struct nvl_thread *thread = nvl_thread();
    errno = saved;
    if (!thread)
        return 0;
    uint64_t id, next = thread->next_id;
    do
        id = next % NVL_ID_BLOCK ? next : blocks++ * NVL_ID_BLOCK + 1;
    while (!__atomic_compare_exchange_n(&thread->next_id, &next, id + 1, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
    return id;
}

/* Collectors add to the fields. Slots that are not present are never read. */
static int emit(struct nvl_pending_event *pending, uint64_t payload, uint64_t id)
{
    union nvtxlite_fields fields;
    fields.range.payload = payload;
    fields.range.id = id;
    pending->fields = &fields;
    pending->present = (payload ? NVL_SLOT(range.payload) : 0) | (id ? NVL_SLOT(range.id) : 0);
    int result = nvl_emit(pending);
    pending->fields = NULL;
    return result;
}

/* What the program gets for a start, to hand back at its end. */
static uint64_t handed_out(uint64_t id, bool kept, const struct nvl_pending_event *pending)
{
    return id | (kept ? 0 : NVL_ID_DROPPED) | (pending->window ? NVL_ID_WINDOW : 0);
}

/* Whether the fast path can take an event that the filters by name, if any, have kept. */
NVL_INLINE bool has_fast_path(const struct nvl_thread *thread, uint32_t domain)
{
    unsigned gate = nvl_gates[domain];
    if (!gate && domain < NVL_FAST_DOMAINS)
        return nvl_fast_open(thread, domain);
    return !(gate & NVL_GATE_EXCLUDED) && nvl_fast_open_selected(thread, domain);
}

/* Once it has its id, a long or wide name can take the fast path after all. So can an event that
 * the filters keep. Returns NVL_RECORD_IT only if the event is recorded. */
NVL_INLINE enum nvl_choice try_fast_path(const struct nvl_pending_event *pending,
                                         struct nvl_style style, uint64_t *result)
{
    struct nvl_busy busy;
    if (pending->text || !nvl_enter(&busy))
        return NVL_UNDECIDED;
    int level = 0, step = pending->kind == NVTXLITE_PUSH;
    bool selective = nvl_gates[pending->domain] & NVL_GATE_SELECTIVE;
    enum nvl_choice choice =
        selective ? nvl_choose_begin(busy.thread, step, pending->domain, pending->name, &level)
                  : NVL_RECORD_IT;
    *result = (uint64_t)level;
    if (choice == NVL_RECORD_IT &&
        !(has_fast_path(busy.thread, pending->domain) &&
          nvl_fast_event(busy.thread, busy.thread->hot.cursor, pending->kind, pending->domain,
                         pending->name, style, result)))
        choice = NVL_UNDECIDED;
    nvl_leave(busy);
    return choice;
}

NVL_INLINE uint64_t begin(struct nvl_pending_event *pending, struct nvl_style style)
{
    uint64_t result;
    enum nvl_choice choice = try_fast_path(pending, style, &result);
    if (choice == NVL_LEFT_OUT && pending->kind == NVTXLITE_START)
        return take_id() | NVL_ID_DROPPED;
    if (choice != NVL_UNDECIDED)
        return result;
    pending->flags = (uint8_t)style.flags;
    pending->payload_type = (uint8_t)style.payload_type;
    pending->category = style.category;
    pending->color = style.color;
    if (pending->kind != NVTXLITE_START)
        return (uint64_t)emit(pending, style.payload, 0);
    uint64_t id = take_id();
    bool kept = id && emit(pending, style.payload, id) == 0;
    return handed_out(id, kept, pending);
}

/* Not inlined, so that only events with payloads need its stack. */
NVL_NOINLINE uint64_t nvl_slow_payloads(const struct nvl_pending_event *pending, uint64_t id,
                                        const struct nvl_abi_payload *payloads, size_t count)
{
    struct nvl_packed room;
    union nvtxlite_fields fields;
    struct nvl_pending_event whole = *pending;
    bool starts = whole.kind == NVTXLITE_START;
    fields.range.id = id = starts ? take_id() : id;
    whole.fields = &fields;
    whole.present = NVL_SLOT(range.id);
    nvl_pack_payloads(&whole, payloads, count, &room);
    if (!starts)
        return (uint64_t)nvl_emit(&whole);
    bool kept = id && nvl_emit(&whole) == 0;
    return handed_out(id, kept, &whole);
}

NVL_INLINE uint64_t begin_text(enum nvtxlite_kind kind, const char *name)
{
    struct nvl_pending_event pending = {.kind = kind};
    nvl_set_name(&pending, name);
    return begin(&pending, (struct nvl_style){0});
}

static uint64_t begin_attributes(enum nvtxlite_kind kind, nvtxDomainHandle_t domain,
                                 nvl_attributes attributes)
{
    nvtxEventAttributes_t copy;
    if (!attributes || attributes->size < sizeof copy) {
        nvl_copy_attributes(&copy, sizeof copy, attributes);
        if (copy.size < offsetof(nvtxEventAttributes_t, messageType))
            copy.payloadType = NVTX_PAYLOAD_UNKNOWN;
        attributes = &copy;
    }
    NVL_NARROW_ROOM(room);
    struct nvl_pending_event pending = {.kind = kind, .domain = nvl_domain_of(domain)};
    nvl_set_message(&pending, attributes->messageType, attributes->message, &room);
    struct nvl_style style = nvl_style_of(attributes);
    if (attributes->payloadType != NVL_PAYLOAD_EXTENDED)
        return begin(&pending, style);
    pending.flags = (uint8_t)style.flags;
    pending.category = style.category;
    pending.color = style.color;
    return nvl_slow_payloads(&pending, 0, nvl_handle(attributes->payload.ullValue),
                             (size_t)NVL_MAX(attributes->reserved0, 0));
}

int nvl_slow_text(const char *name, enum nvtxlite_kind kind)
{
    return (int)begin_text(kind, name);
}

int nvl_slow_attributes(nvtxDomainHandle_t domain, nvl_attributes attributes,
                        enum nvtxlite_kind kind)
{
    return (int)begin_attributes(kind, domain, attributes);
}

nvtxRangeId_t nvl_slow_start_text(const char *name)
{
    return begin_text(NVTXLITE_START, name);
}

nvtxRangeId_t nvl_slow_start_attributes(nvtxDomainHandle_t domain, nvl_attributes attributes)
{
    return begin_attributes(NVTXLITE_START, domain, attributes);
}

NVL_INLINE bool try_fast_pop(struct nvl_thread *thread, uint32_t domain, int *level)
{
    bool selective = nvl_gates[domain] & NVL_GATE_SELECTIVE;
    enum nvl_choice choice = selective ? nvl_choose_pop(thread, domain, level) : NVL_RECORD_IT;
    if (choice != NVL_RECORD_IT)
        return choice == NVL_LEFT_OUT;
    return has_fast_path(thread, domain) && nvl_fast_pop(thread, thread->hot.cursor, domain, level);
}

int nvl_slow_pop(nvtxDomainHandle_t handle)
{
    uint32_t domain = nvl_domain_of(handle);
    struct nvl_busy busy;
    if (nvl_enter(&busy)) {
        int level = 0;
        bool done = try_fast_pop(busy.thread, domain, &level);
        nvl_leave(busy);
        if (done)
            return level;
    }
    return emit(&(struct nvl_pending_event){.kind = NVTXLITE_POP, .domain = domain}, 0, 0);
}

void nvl_slow_end(uint32_t domain, nvtxRangeId_t id)
{
    if (!(id & NVL_ID_DROPPED))
        emit(&(struct nvl_pending_event){.kind = NVTXLITE_END, .domain = domain}, 0,
             id & ~NVL_ID_WINDOW);
    if (id & NVL_ID_WINDOW)
        nvl_emit_close_window();
}

void nvl_MarkW(const wchar_t *name)
{
    NVL_NARROW_ROOM(room);
    nvl_MarkA(nvl_narrow(&room, name));
}

int nvl_RangePushW(const wchar_t *name)
{
    NVL_NARROW_ROOM(room);
    return nvl_RangePushA(nvl_narrow(&room, name));
}

nvtxRangeId_t nvl_RangeStartW(const wchar_t *name)
{
    NVL_NARROW_ROOM(room);
    return nvl_RangeStartA(nvl_narrow(&room, name));
}
