#include "model/filter.h"

#include "base/pattern.h"
#include "symbols/demangle.h"
#include "symbols/operation_name.h"
#include "trace/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BIT(member) (1U << NVL_QUERY_##member)
#define GIVEN(member) (filter->query.member ? BIT(member) : 0)

int nvl_filter_origin(struct nvl_filter *filter, int64_t *origin)
{
    const struct nvtxlite_totals *totals;
    int status = nvtxlite_trace_totals(filter->trace, &totals);
    *origin = status ? 0 : totals->start;
    return status;
}

int nvl_filter_open(struct nvl_filter *filter, struct nvtxlite_trace *trace,
                    const struct nvl_query *query)
{
    *filter = (struct nvl_filter){trace, .from = INT64_MIN, .to = INT64_MAX};
    if (query)
        filter->query = *query;
    filter->operations =
        (struct nvl_operation_names){filter->query.short_names, filter->query.fold};
    filter->filters = GIVEN(name) | GIVEN(domain) | GIVEN(category) | GIVEN(device) |
                      GIVEN(min_duration) | GIVEN(max_duration) | GIVEN(from) | GIVEN(to);
    if (!(filter->filters & (BIT(from) | BIT(to) | BIT(category))))
        return 0;
    /* The first event's time and the names of categories come from a full scan. */
    int64_t origin;
    int status = nvl_filter_origin(filter, &origin);
    if (!status && filter->query.from &&
        __builtin_add_overflow(origin, filter->query.from, &filter->from))
        filter->from = INT64_MAX;
    if (!status && filter->query.to &&
        __builtin_add_overflow(origin, filter->query.to, &filter->to))
        filter->to = INT64_MAX;
    return status;
}

void nvl_filter_free(struct nvl_filter *filter)
{
    free(filter->folded.items);
    nvl_operation_names_free(&filter->operations);
}

static bool matches_number(const char *patterns, uint64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    return nvl_patterns_match(patterns, text);
}

bool nvl_filter_keeps_name(struct nvl_filter *filter, const char *name)
{
    filter->applied |= BIT(name);
    return !filter->query.name || nvl_patterns_match(filter->query.name, name);
}

bool nvl_filter_keeps_duration(struct nvl_filter *filter, int64_t duration)
{
    filter->applied |= BIT(min_duration) | BIT(max_duration);
    return duration >= filter->query.min_duration &&
           (!filter->query.max_duration || duration <= filter->query.max_duration);
}

bool nvl_filter_keeps_device(struct nvl_filter *filter, uint64_t device)
{
    filter->applied |= BIT(device);
    return !filter->query.device || matches_number(filter->query.device, device);
}

static bool keeps_category(struct nvl_filter *filter, const struct nvtxlite_event *event)
{
    filter->applied |= BIT(category);
    if (!filter->query.category || matches_number(filter->query.category, event->category))
        return true;
    const char *name =
        nvtxlite_trace_object_name(filter->trace, event->thread->process, NVTXLITE_OBJECT_CATEGORY,
                                   event->domain, event->category);
    return name && nvl_patterns_match(filter->query.category, name);
}

static bool keeps_domain(struct nvl_filter *filter, const char *domain)
{
    filter->applied |= BIT(domain);
    const char *wanted = filter->query.domain;
    return !wanted || (*wanted ? nvl_patterns_match(wanted, domain) : !*domain);
}

bool nvl_filter_covers(struct nvl_filter *filter, const struct nvtxlite_event *event)
{
    if (!filter->filters)
        return true;
    filter->applied |= BIT(from) | BIT(to);
    bool kept =
        event->start < filter->to && (event->end > filter->from || event->start >= filter->from);
    if (nvl_kind_has(event->kind, NVL_HAS_GPU))
        return nvl_filter_keeps_device(filter, event->fields->gpu.device) && kept;
    if (event->kind == NVTXLITE_CUDA_API || event->kind == NVTXLITE_OS_CALL)
        return kept;
    if (event->kind == NVTXLITE_TRACK && event->fields->track.gpu)
        kept &= nvl_filter_keeps_device(filter, event->fields->track.gpu - 1);
    if (event->kind <= NVTXLITE_START)
        kept &= keeps_category(filter, event);
    return keeps_domain(filter, event->domain) && kept;
}

/* Every filter is tried, so that each is known to have applied. */
bool nvl_filter_passes(struct nvl_filter *filter, const struct nvtxlite_event *event,
                       const char *name)
{
    bool kept = nvl_filter_covers(filter, event);
    kept &= nvl_filter_keeps_duration(filter, event->end - event->start);
    return nvl_filter_keeps_name(filter, name) && kept;
}

int64_t nvl_filter_fold(struct nvl_filter *filter, uint32_t label)
{
    uint32_t *folded = NVL_ARRAY_AT(filter->folded, label);
    if (folded && !*folded) {
        struct nvtxlite_event event = {0};
        nvtxlite_trace_label(filter->trace, label, &event.domain, &event.name);
        char *name = strdup(event.name);
        if (name) {
            nvl_name_fold(name);
            event.name = name;
            *folded = nvl_trace_label_event(filter->trace, &event) ? 0 : event.label + 1;
        }
        free(name);
    }
    return folded && *folded ? (int64_t)*folded - 1 : -ENOMEM;
}

struct pass {
    struct nvl_filter *filter;
    const struct nvtxlite_visitor *visitor;
};

static int fold_event(struct nvl_filter *filter, struct nvtxlite_event *event)
{
    if (!filter->query.fold || event->kind == NVTXLITE_CUDA_API || event->kind == NVTXLITE_OS_CALL)
        return 0;
    int64_t label = nvl_filter_fold(filter, event->label);
    if (label < 0)
        return -ENOMEM;
    event->label = (uint32_t)label;
    nvtxlite_trace_label(filter->trace, event->label, &event->domain, &event->name);
    return 0;
}

/* The range is the reader's, and gets its own name back. */
static int pass_range(const struct pass *pass, struct nvtxlite_range *range, bool entering)
{
    const struct nvtxlite_visitor *visitor = pass->visitor;
    const char *name = range->event.name;
    uint32_t label = range->event.label;
    int status = fold_event(pass->filter, &range->event);
    int (*visit)(void *, struct nvtxlite_range *) = entering ? visitor->enter : visitor->leave;
    if (!status && visit && (visitor->enter || nvl_filter_keeps(pass->filter, &range->event)))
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
    int64_t number =
        work ? nvl_filter_operation(pass->filter, event) : fold_event(pass->filter, &shown);
    if (number < 0)
        return -ENOMEM;
    const char *name = work ? nvl_filter_operation_name(pass->filter, (size_t)number) : shown.name;
    return nvl_filter_passes(pass->filter, &shown, name)
               ? pass->visitor->event(pass->visitor->context, &shown)
               : 0;
}

int nvl_filter_every_range(void *context, struct nvtxlite_range *range)
{
    (void)context, (void)range;
    return 0;
}

int nvl_scan_filtered(struct nvl_filter *filter, const struct nvtxlite_visitor *visitor,
                      nvl_leaves_callback *leaves)
{
    if (!filter->filters && !filter->query.fold)
        return nvl_trace_scan_leaves(filter->trace, visitor, leaves);
    struct nvtxlite_visitor outer = {
        &(struct pass){filter, visitor}, visitor->enter ? pass_enter : NULL,
        visitor->leave ? pass_leave : NULL, visitor->event ? pass_event : NULL, visitor->kinds};
    return nvtxlite_trace_scan(filter->trace, &outer);
}
