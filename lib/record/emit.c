#include "record/emit.h"

#include "base/schema.h"
#include "record/control.h"
#include "record/fast_path.h"
#include "record/hooks.h"
#include "record/lookup.h"
#include "record/select.h"
#include "record/session.h"
#include "record/space.h"

#include <errno.h>
#include <string.h>

#define MAX_TEXTS 5 /* the name and the text slots of one event */

/* A record before its room is known. */
struct plan {
    unsigned words, value_count, text_count;
    uint32_t name, present;
    uint64_t values[NVTXLITE_MAX_FIELDS];
    struct inline_text {
        const char *text;
        size_t size;
        unsigned word;
        bool cut;
    } texts[MAX_TEXTS];
};

static uint32_t plan_inline(struct plan *plan, const char *text, size_t limit)
{
    /* Each later text can still have a word for its mark. */
    size_t room = 8 * (size_t)(NVL_MAX_RECORD_WORDS - plan->words - (MAX_TEXTS - plan->text_count));
    limit = NVL_MIN(limit, room);
    size_t size = strnlen(text, limit + 1);
    bool cut = size > limit;
    if (cut) {
        size = limit;
        for (int i = 0; i < 3 && size && (text[size] & 0xc0) == 0x80; i++)
            size--;
    }
    unsigned word = plan->words;
    plan->texts[plan->text_count++] = (struct inline_text){text, size, word, cut};
    plan->words += (unsigned)(size + (cut ? strlen(NVL_CUT_MARK) : 0)) / 8 + 1;
    return NVL_INLINE_TEXT | word;
}

static uint32_t plan_text(struct plan *plan, const char *text)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    uint32_t id = nvl_name_id(arena, text);
    if (id == NVL_NO_NAME)
        id = nvl_lookup(arena, text, NVL_TIER_PLAIN);
    return id != NVL_NO_NAME ? id : plan_inline(plan, text, NVL_MAX_INLINE_FIELD);
}

static void plan_record(struct plan *plan, const struct nvl_draft *draft)
{
    plan->present = plan->value_count = plan->text_count = 0;
    for (uint32_t slots = draft->present; slots; slots &= slots - 1) {
        uint64_t value = draft->fields->slot[__builtin_ctz(slots)];
        plan->values[plan->value_count] = value;
        plan->value_count += value != 0;
        plan->present |= value ? slots & -slots : 0;
    }
    plan->words =
        NVL_EVENT_WORDS + (draft->kind >= NVTXLITE_FIRST_SPAN ? 2 : 0) + plan->value_count;
    plan->name = draft->text ? plan_inline(plan, draft->text, NVL_MAX_INLINE_NAME) : draft->name;
    for (uint32_t slots = plan->present & nvl_kind_texts(draft->kind); slots; slots &= slots - 1) {
        int index = __builtin_popcount(plan->present & ((slots & -slots) - 1));
        const char *text = draft->fields->text[__builtin_ctz(slots)];
        /* Payloads, samples and allocation sites seldom repeat, and would crowd out names. */
        bool rare =
            draft->kind == NVTXLITE_ALLOC || draft->kind == NVTXLITE_CPU_SAMPLE ||
            (draft->kind <= NVTXLITE_END && (slots & -slots) == NVL_SLOT(range.packed_rest));
        plan->values[index] =
            rare ? plan_inline(plan, text, NVL_MAX_INLINE_FIELD) : plan_text(plan, text);
    }
    if (draft->kind <= NVTXLITE_MARK && plan->words == NVL_EVENT_WORDS &&
        !(draft->flags | draft->payload_type | draft->category))
        plan->words = 1;
}

static void write_record(uint64_t *at, const struct plan *plan, const struct nvl_draft *draft,
                         uint64_t ticks)
{
    if (plan->words == 1) {
        *at = ticks << 32 | nvl_short_tag(NVL_FORM_PUSH + draft->kind, draft->domain, plan->name);
        return;
    }
    at[0] = ticks << 32 | nvl_long_tag(draft->kind, plan->words, draft->flags, draft->payload_type);
    at[1] = nvl_label_word(draft->domain, plan->name, plan->present);
    at[2] = (uint64_t)draft->color << 32 | draft->category;
    uint64_t *next = at + NVL_EVENT_WORDS;
    if (draft->kind >= NVTXLITE_FIRST_SPAN) {
        *next++ = (uint64_t)draft->start;
        *next++ = (uint64_t)draft->end;
    }
    for (unsigned i = 0; i < plan->value_count; i++)
        next[i] = plan->values[i];
    for (const struct inline_text *text = plan->texts; text < plan->texts + plan->text_count;
         text++)
        stpcpy(mempcpy(at + text->word, text->text, text->size), text->cut ? NVL_CUT_MARK : "");
}

/* Returns whether the event is in the ring; if not, sets *cause. */
static bool record(struct nvl_thread *thread, struct nvl_draft *draft, enum nvl_drop *cause)
{
    /* An end is stamped before our own work and a beginning after it, to keep that outside. */
    enum nvl_clock clock = nvl_session.arena.clock;
    bool ends = draft->kind == NVTXLITE_POP || draft->kind == NVTXLITE_END;
    uint64_t ticks = draft->ticks || !ends ? draft->ticks : nvl_clock_ticks(clock);
    if (draft->kind <= NVTXLITE_END && nvl_hooks_annotating())
        draft->present |= nvl_hooks_annotate(thread, draft);

    struct plan plan;
    plan_record(&plan, draft);
    const struct nvl_owed *owed = &thread->owed[draft->domain];
    bool closing = draft->kind == NVTXLITE_POP ? !thread->gap || !(owed->pops || owed->pushes)
                                               : ends || draft->kind == NVTXLITE_THREAD_END;
    if (!nvl_space_make(thread, plan.words, closing, cause))
        return false;
    if (!ends)
        ticks = nvl_clock_ticks(clock);
    uint64_t *at = nvl_space_stamp(thread, ticks);
    write_record(at, &plan, draft, ticks);
    nvl_space_publish(thread, at + plan.words);
    return true;
}

/* A range is counted where it begins. When only its pop is dropped, the reader counts it. */
static void count_drop(const struct nvl_draft *draft, enum nvl_drop cause)
{
    if (draft->kind != NVTXLITE_POP && draft->kind != NVTXLITE_THREAD_END)
        nvl_session_drop(draft->kind == NVTXLITE_END ? NVL_DROP_END : cause);
}

static void owe(struct nvl_thread *thread, const struct nvl_draft *draft)
{
    struct nvl_owed *owed = &thread->owed[draft->domain];
    if (draft->kind == NVTXLITE_PUSH)
        owed->pushes++;
    else if (owed->pushes)
        owed->pushes--;
    else
        owed->pops++;
    thread->gap = true;
}

static int emit_alone(struct nvl_thread *thread, struct nvl_draft *draft)
{
    uint32_t *depth = &thread->depth[draft->domain];
    bool stray = draft->kind == NVTXLITE_POP && !*depth;
    if (stray)
        draft->kind = NVTXLITE_STRAY_POP;
    bool nests = draft->kind <= NVTXLITE_POP;
    uint32_t level = !nests ? 0 : draft->kind == NVTXLITE_PUSH ? (*depth)++ : --*depth;

    enum nvl_drop cause = NVL_DROP_DEPTH;
    bool kept = level < NVL_MAX_DEPTH && record(thread, draft, &cause);
    if (!kept)
        count_drop(draft, cause);
    if (!kept && nests && level < NVL_MAX_DEPTH)
        owe(thread, draft);
    return nests ? (int)(level & INT32_MAX) : kept && !stray ? 0 : NVL_EMIT_NOT_KEPT;
}

/* For a signal handler that interrupted one of our calls, or a collector's own use of NVTX. */
static int emit_nested(struct nvl_thread *thread, const struct nvl_draft *draft)
{
    count_drop(draft, NVL_DROP_REENTRANT);
    uint32_t depth = thread->depth[draft->domain];
    if (draft->kind == NVTXLITE_PUSH)
        return (int)(depth + thread->nested++);
    if (draft->kind == NVTXLITE_POP && thread->nested)
        return (int)(depth + --thread->nested);
    return NVL_EMIT_NOT_KEPT;
}

void nvl_emit_close_window(void)
{
    nvl_control_exit(&nvl_session.arena);
    nvl_hooks_follow();
}

/* Collectors are turned on before a window's first event, and off after its last. */
static NVL_NOINLINE int emit_selected(struct nvl_thread *thread, struct nvl_draft *draft)
{
    int result, saved = errno;
    bool begins = draft->kind == NVTXLITE_PUSH || draft->kind == NVTXLITE_START;
    bool kept = nvl_select(thread, draft, &result);
    if (draft->window && begins) {
        nvl_set_busy(thread, false); /* they may have something to record */
        nvl_hooks_follow();
        nvl_set_busy(thread, true);
    }
    if (kept)
        result = emit_alone(thread, draft);
    if (draft->window && !begins) {
        nvl_set_busy(thread, false);
        nvl_emit_close_window();
    }
    errno = saved;
    return result;
}

int nvl_emit(struct nvl_draft *draft)
{
    struct nvl_busy busy;
    bool entered = nvl_enter(&busy);
    if (NVL_UNLIKELY(!entered || !busy.thread->hot.attached)) {
        int saved = errno;
        if (entered)
            nvl_leave(busy);
        struct nvl_thread *thread = nvl_thread();
        errno = saved;
        if (!thread)
            return NVL_EMIT_OFF;
        if (!nvl_enter(&busy))
            return emit_nested(thread, draft);
    }
    struct nvl_thread *thread = busy.thread;
    int result;
    if (NVL_UNLIKELY(nvl_gate(draft->domain) || thread->parked)) {
        result = emit_selected(thread, draft);
    } else {
        result = emit_alone(thread, draft);
        nvl_fast_admit(thread, draft->domain);
    }
    nvl_leave(busy);
    return result;
}

void nvl_emit_event(const struct nvtxlite_event *event)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    if (!nvl_session_recording())
        return;
    union nvtxlite_fields fields = event->fields ? *event->fields : (union nvtxlite_fields){0};
    uint32_t domain = event->domain ? nvl_domain_intern(arena, event->domain) : 0;
    uint32_t name = event->name ? nvl_name_id(arena, event->name) : 0;
    if (name == NVL_NO_NAME)
        name = nvl_lookup(arena, event->name, NVL_TIER_COLLECTOR);
    bool sample = event->kind == NVTXLITE_TRACK;
    int64_t start = sample && !event->start ? nvl_clock_now() : event->start;
    nvl_emit(&(struct nvl_draft){.kind = event->kind,
                                 .flags = event->flags,
                                 .payload_type = event->payload_type,
                                 .domain = domain == NVL_NO_NAME ? 0 : domain,
                                 .name = name,
                                 .text = name == NVL_NO_NAME ? event->name : NULL,
                                 .category = event->category,
                                 .color = event->color,
                                 .present = nvl_fields_present(&fields),
                                 .fields = &fields,
                                 .start = start,
                                 .end = sample ? start : event->end});
}
