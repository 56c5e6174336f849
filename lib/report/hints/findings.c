#include "report/hints/findings.h"

#include "base/keyed.h"
#include "stats/distribution.h"

#include <stdarg.h>
#include <string.h>

/* A smaller saving is not worth a reader's time. */
#define LEAST_SAVING 1000000 /* ns */
#define LEAST_SHARE 0.02

struct nvl_piece {
    int64_t saving;
    uint32_t path, owner;
};

void nvl_hints_begin(struct nvl_hints *hints, const char *rule)
{
    hints->rule = rule;
    hints->cases.count = hints->pieces.count = hints->next_case = 0;
    nvl_map_free(&hints->case_numbers);
}

void nvl_hints_add(struct nvl_hints *hints, const char *subject, struct nvl_evidence evidence,
                   const double sums[3])
{
    struct nvl_case *found =
        NVL_ARRAY_KEYED(hints->cases, &hints->case_numbers, (uintptr_t)subject, 0);
    struct nvl_piece *piece = NVL_ARRAY_PUSH(hints->pieces);
    if (!found || !piece) {
        hints->failed = true;
        return;
    }
    if (!found->count)
        *found = (struct nvl_case){subject, .worst = evidence, evidence.start, evidence.end};
    *piece = (struct nvl_piece){evidence.saving,
                                evidence.place ? hints->places.all.items[evidence.place].path : 0,
                                (uint32_t)(found - hints->cases.items)};
    found->saving = nvl_add_capped(found->saving, evidence.saving);
    found->count++;
    found->start = NVL_MIN(found->start, evidence.start);
    found->end = NVL_MAX(found->end, evidence.end);
    if (evidence.saving > found->worst.saving)
        found->worst = evidence;
    for (size_t i = 0; sums && i < NVL_COUNT(found->sums); i++)
        found->sums[i] += sums[i];
}

static bool matters(const struct nvl_hints *hints, const struct nvl_case *found)
{
    return found->saving >= LEAST_SAVING &&
           (double)found->saving >= LEAST_SHARE * (double)hints->span;
}

struct nvl_case *nvl_hints_next(struct nvl_hints *hints, int64_t least)
{
    while (!hints->failed && hints->next_case < hints->cases.count) {
        struct nvl_case *found = &hints->cases.items[hints->next_case++];
        if (found->count >= least && matters(hints, found))
            return found;
    }
    return NULL;
}

/* The innermost path that holds most of the evidence; failing that, the outermost that holds the
 * largest part, if that is a quarter. */
static const char *find_range(struct nvl_hints *hints, const struct nvl_case *found)
{
    const struct nvl_path_node *paths = hints->places.paths.items;
    size_t count = hints->places.paths.count, best = 0;
    double *savings = calloc(count + 1, sizeof *savings);
    hints->failed |= !savings;
    if (!savings)
        return NULL;
    for (size_t i = 0; i < hints->pieces.count; i++)
        if (hints->pieces.items[i].owner == found - hints->cases.items)
            savings[hints->pieces.items[i].path] += (double)hints->pieces.items[i].saving;
    for (size_t i = count; i-- > 1;)
        savings[paths[i].parent] += savings[i];
    for (size_t i = 1; i < count; i++)
        if (2 * savings[i] > savings[0] || (!paths[i].parent && 4 * savings[i] >= savings[0] &&
                                            (!best || savings[i] > savings[best])))
            best = i;
    struct nvl_buffer name = {0};
    if (best)
        nvl_path_name(&hints->places, (uint32_t)best, &name);
    if (best && savings[best] < 0.95 * savings[0])
        nvl_buffer_printf(&name, " (%.0f%% of it)", 100 * savings[best] / savings[0]);
    const char *text = name.size ? nvl_dict_intern(&hints->texts, (char *)name.data) : NULL;
    hints->failed |= best && (name.failed || !text);
    nvl_buffer_free(&name);
    free(savings);
    return text;
}

/* The ranks of a job mostly have the same faults, so the device that gains most speaks for all. */
static struct nvl_finding *find_twin(struct nvl_hints *hints, const struct nvl_case *found)
{
    for (size_t i = 0; hints->usage && i < hints->findings.count; i++) {
        struct nvl_finding *finding = &hints->findings.items[i];
        if (finding->rule == hints->rule && finding->found.subject == found->subject)
            return finding;
    }
    return NULL;
}

void nvl_hints_tell(struct nvl_hints *hints, const struct nvl_case *found, const char *remedy,
                    const char *evidence, ...)
{
    struct nvl_finding *twin = find_twin(hints, found);
    if (!matters(hints, found))
        return;
    if (twin)
        twin->others++;
    if (twin && twin->found.saving >= found->saving)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, evidence);
    vsnprintf(text, sizeof text, evidence, arguments);
    va_end(arguments);
    struct nvl_finding finding = {*found,
                                  hints->rule,
                                  nvl_dict_intern(&hints->texts, text),
                                  remedy,
                                  find_range(hints, found),
                                  hints->usage ? hints->usage->device : NULL,
                                  hints->span,
                                  twin ? twin->others : 0};
    struct nvl_finding *kept = twin ? twin : NVL_ARRAY_PUSH(hints->findings);
    hints->failed |= !kept || !finding.evidence;
    if (kept)
        *kept = finding;
}

uint32_t nvl_hints_place(struct nvl_hints *hints, const struct nvtxlite_process *process,
                         int64_t tid, int64_t start, int64_t end)
{
    if (!hints->places.filter && nvl_places_load(&hints->places, &hints->report->filter))
        hints->failed = true;
    return hints->failed ? 0 : nvl_places_find(&hints->places, process, tid, start, end);
}

struct nvl_evidence nvl_hints_work(struct nvl_hints *hints, const struct nvl_operation *work,
                                   int64_t saving)
{
    const struct nvl_call *call = work->call;
    uint32_t place =
        call ? nvl_hints_place(hints, call->process, call->tid, call->start, call->start) : 0;
    return (struct nvl_evidence){saving, work->start, work->end, place, work};
}

const struct nvl_operation *nvl_hints_each(const struct nvl_hints *hints,
                                           const struct nvl_operation *last)
{
    const struct nvl_utilisation *usage = hints->usage;
    const struct nvl_operation *first = usage->device->operations;
    for (const struct nvl_operation *at = last ? last + 1 : first;
         at < first + usage->device->operation_count && at->start < usage->end; at++)
        if (at->end > usage->start)
            return at;
    return NULL;
}
