#include "analysis/lens.h"

#include "analysis/names.h"
#include "base/pattern.h"
#include "symbols/demangle.h"
#include "trace/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BIT(member) (1U << NVL_QUERY_##member)
#define GIVEN(member) (lens->query.member ? BIT(member) : 0)

int nvl_lens_origin(struct nvl_lens *lens, int64_t *origin)
{
    const struct nvtxlite_totals *totals;
    int status = nvtxlite_trace_totals(lens->trace, &totals);
    *origin = status ? 0 : totals->start;
    return status;
}

int nvl_lens_open(struct nvl_lens *lens, struct nvtxlite_trace *trace,
                  const struct nvl_query *query)
{
    *lens = (struct nvl_lens){trace, .from = INT64_MIN, .to = INT64_MAX};
    if (query)
        lens->query = *query;
    lens->filters = GIVEN(name) | GIVEN(domain) | GIVEN(category) | GIVEN(device) |
                    GIVEN(min_duration) | GIVEN(max_duration) | GIVEN(from) | GIVEN(to);
    if (!(lens->filters & (BIT(from) | BIT(to) | BIT(category))))
        return 0;
    /* The first event's time and the names of categories come from a full scan. */
    int64_t origin;
    int status = nvl_lens_origin(lens, &origin);
    if (!status && lens->query.from &&
        __builtin_add_overflow(origin, lens->query.from, &lens->from))
        lens->from = INT64_MAX;
    if (!status && lens->query.to && __builtin_add_overflow(origin, lens->query.to, &lens->to))
        lens->to = INT64_MAX;
    return status;
}

void nvl_lens_free(struct nvl_lens *lens)
{
    free(lens->folded.items);
    nvl_dict_free(&lens->operations);
    nvl_map_free(&lens->sources);
}

static bool matches_number(const char *patterns, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    return nvl_patterns_match(patterns, text);
}

bool nvl_lens_keeps_name(struct nvl_lens *lens, const char *name)
{
    lens->applied |= BIT(name);
    return !lens->query.name || nvl_patterns_match(lens->query.name, name);
}

bool nvl_lens_keeps_duration(struct nvl_lens *lens, int64_t duration)
{
    lens->applied |= BIT(min_duration) | BIT(max_duration);
    return duration >= lens->query.min_duration &&
           (!lens->query.max_duration || duration <= lens->query.max_duration);
}

bool nvl_lens_keeps_device(struct nvl_lens *lens, uint64_t device)
{
    lens->applied |= BIT(device);
    return !lens->query.device || matches_number(lens->query.device, device);
}

static bool keeps_category(struct nvl_lens *lens, const struct nvtxlite_event *event)
{
    lens->applied |= BIT(category);
    if (!lens->query.category || matches_number(lens->query.category, event->category))
        return true;
    const char *name =
        nvtxlite_trace_object_name(lens->trace, event->thread->process, NVTXLITE_OBJECT_CATEGORY,
                                   event->domain, event->category);
    return name && nvl_patterns_match(lens->query.category, name);
}

static bool keeps_domain(struct nvl_lens *lens, const char *domain)
{
    lens->applied |= BIT(domain);
    const char *wanted = lens->query.domain;
    return !wanted || (*wanted ? nvl_patterns_match(wanted, domain) : !*domain);
}

bool nvl_lens_covers(struct nvl_lens *lens, const struct nvtxlite_event *event)
{
    if (!lens->filters)
        return true;
    lens->applied |= BIT(from) | BIT(to);
    bool kept = event->start < lens->to && (event->end > lens->from || event->start >= lens->from);
    if (NVTXLITE_KIND_BIT(event->kind) & NVL_GPU_WORK || event->kind == NVTXLITE_GPU_MEMORY)
        return nvl_lens_keeps_device(lens, event->fields->gpu.device) && kept;
    if (event->kind == NVTXLITE_CUDA_API || event->kind == NVTXLITE_OS_CALL)
        return kept;
    if (event->kind == NVTXLITE_TRACK && event->fields->track.gpu)
        kept &= nvl_lens_keeps_device(lens, event->fields->track.gpu - 1);
    if (event->kind <= NVTXLITE_START)
        kept &= keeps_category(lens, event);
    return keeps_domain(lens, event->domain) && kept;
}

/* Every filter is tried, so that each is known to have applied. */
bool nvl_lens_filter(struct nvl_lens *lens, const struct nvtxlite_event *event, const char *name)
{
    bool kept = nvl_lens_covers(lens, event);
    kept &= nvl_lens_keeps_duration(lens, event->end - event->start);
    return nvl_lens_keeps_name(lens, name) && kept;
}

int64_t nvl_lens_operation(struct nvl_lens *lens, const struct nvtxlite_event *work)
{
    bool kernel = work->kind == NVTXLITE_KERNEL;
    uint64_t source = (uint64_t)work->label << 8 | work->kind;
    uint64_t detail = kernel ? (uintptr_t)work->fields->gpu.spelling : work->fields->gpu.copy_kind;
    int64_t number = (int64_t)nvl_map_get(&lens->sources, source, detail) - 1;
    if (number >= 0)
        return number;
    char *name = nvl_operation_label(work);
    if (name && kernel && lens->query.short_names) {
        char *whole = name;
        name = nvl_short_kernel_name(whole);
        free(whole);
    }
    if (!name)
        return -ENOMEM;
    if (lens->query.fold)
        nvl_name_fold(name);
    number = nvl_dict_add(&lens->operations, work->kind, name, strlen(name));
    free(name);
    return number < 0 || nvl_map_put(&lens->sources, source, detail, (uint64_t)number + 1) ? -ENOMEM
                                                                                           : number;
}

int64_t nvl_lens_fold(struct nvl_lens *lens, uint32_t label)
{
    uint32_t *folded = NVL_ARRAY_AT(lens->folded, label);
    if (folded && !*folded) {
        struct nvtxlite_event event = {0};
        nvtxlite_trace_label(lens->trace, label, &event.domain, &event.name);
        char *name = strdup(event.name);
        if (name) {
            nvl_name_fold(name);
            event.name = name;
            *folded = nvl_trace_label_event(lens->trace, &event) ? 0 : event.label + 1;
        }
        free(name);
    }
    return folded && *folded ? (int64_t)*folded - 1 : -ENOMEM;
}

struct pass {
    struct nvl_lens *lens;
    const struct nvtxlite_visitor *visitor;
};

static int fold_event(struct nvl_lens *lens, struct nvtxlite_event *event)
{
    if (!lens->query.fold || event->kind == NVTXLITE_CUDA_API || event->kind == NVTXLITE_OS_CALL)
        return 0;
    int64_t label = nvl_lens_fold(lens, event->label);
    if (label < 0)
        return -ENOMEM;
    event->label = (uint32_t)label;
    nvtxlite_trace_label(lens->trace, event->label, &event->domain, &event->name);
    return 0;
}

/* The range is the reader's, and gets its own name back. */
static int pass_range(const struct pass *pass, struct nvtxlite_range *range, bool entering)
{
    const struct nvtxlite_visitor *visitor = pass->visitor;
    const char *name = range->event.name;
    uint32_t label = range->event.label;
    int status = fold_event(pass->lens, &range->event);
    int (*visit)(void *, struct nvtxlite_range *) = entering ? visitor->enter : visitor->leave;
    if (!status && visit && (visitor->enter || nvl_lens_keeps(pass->lens, &range->event)))
        status = visit(visitor->context, range);
    range->event.name = name;
    range->event.label = label;
    return status;
}

static int pass_enter(void *context, struct nvtxlite_range *range)
{
    return pass_range(context, range, true);
}

static int pass_leave(void *context, struct nvtxlite_range *range)
{
    return pass_range(context, range, false);
}

static int pass_event(void *context, const struct nvtxlite_event *event)
{
    const struct pass *pass = context;
    struct nvtxlite_event shown = *event;
    bool work = NVTXLITE_KIND_BIT(event->kind) & NVL_GPU_WORK;
    int64_t number = work ? nvl_lens_operation(pass->lens, event) : fold_event(pass->lens, &shown);
    if (number < 0)
        return -ENOMEM;
    const char *name = work ? nvl_lens_operation_name(pass->lens, (size_t)number) : shown.name;
    return nvl_lens_filter(pass->lens, &shown, name)
               ? pass->visitor->event(pass->visitor->context, &shown)
               : 0;
}

int nvl_lens_every_range(void *context, struct nvtxlite_range *range)
{
    (void)context, (void)range;
    return 0;
}

int nvl_lens_scan(struct nvl_lens *lens, const struct nvtxlite_visitor *visitor,
                  nvl_leaves_callback *leaves)
{
    if (!lens->filters && !lens->query.fold)
        return nvl_trace_scan_leaves(lens->trace, visitor, leaves);
    struct nvtxlite_visitor outer = {
        &(struct pass){lens, visitor}, visitor->enter ? pass_enter : NULL,
        visitor->leave ? pass_leave : NULL, visitor->event ? pass_event : NULL, visitor->kinds};
    return nvtxlite_trace_scan(lens->trace, &outer);
}
