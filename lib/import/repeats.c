#include "import/repeats.h"

#include "base/error.h"
#include "base/hash.h"
#include "import/columns.h"

#define BIT(name) NVTXLITE_KIND_BIT(NVTXLITE_##name)
/* Besides ranges, what every export keeps and every importer reads. */
#define COMPARED (BIT(MARK) | BIT(CUDA_API) | BIT(KERNEL) | BIT(MEMCPY) | BIT(MEMSET))
#define WALL_TOLERANCE 1000000000 /* an export has one wall offset for all its processes */

/* Of one process. It does not depend on the order of events, or on where time counts from. */
struct fingerprint {
    uint64_t sum, moment; /* of the events' hashes, and of each times its event's start */
    int64_t first;
    const struct nvtxlite_process *process; /* NULL if it has no event that is compared */
    struct nvl_trace_file *file;
    bool imported, exported;
    struct fingerprint *next_alike; /* a ring of those with the same events */
};

struct fingerprints {
    NVL_ARRAY(struct fingerprint) all; /* by the index of the process */
};

static int add(struct fingerprints *prints, const struct nvtxlite_event *event, int64_t duration)
{
    const struct nvtxlite_process *process = event->thread->process;
    struct fingerprint *print = NVL_ARRAY_AT(prints->all, process->index);
    if (!print)
        return -ENOMEM;
    /* Exports demangle kernels' names, and may turn a range of one style into the other. */
    uint64_t what = event->kind >= NVTXLITE_FIRST_SPAN
                        ? event->kind
                        : nvl_hash_bytes(event->name, strlen(event->name), 0);
    uint64_t hash = nvl_hash_pair(what, (uint64_t)duration) | 1;
    print->first = print->process ? NVL_MIN(print->first, event->start) : event->start;
    print->process = process;
    print->sum += hash;
    print->moment += hash * (uint64_t)event->start;
    return 0;
}

static int add_range(void *prints, struct nvtxlite_range *range)
{
    const struct nvtxlite_event *event = &range->event;
    return add(prints, event,
               range->state == NVTXLITE_RANGE_CLOSED ? event->end - event->start : 0);
}

static int add_event(void *prints, const struct nvtxlite_event *event)
{
    return event->start || event->end ? add(prints, event, event->end - event->start) : 0;
}

/* Equal events are not enough: nothing else that both files say of the process may differ. */
static bool is_same_process(const struct fingerprint *a, const struct fingerprint *b)
{
    const struct nvtxlite_process *p = a->process, *q = b->process;
    bool exported = a->exported || b->exported;
    bool renumbered = exported && NVL_MAX(p->pid, q->pid) >= NVL_FIRST_MADE_UP_ID;
    if ((!a->imported && !b->imported) || (p->pid != q->pid && !renumbered) ||
        (p->rank >= 0 && q->rank >= 0 && p->rank != q->rank) ||
        (*p->host && *q->host && strcmp(p->host, q->host) != 0))
        return false;
    if (!p->wall_offset || !q->wall_offset)
        return exported || a->first == b->first;
    __int128_t apart = (__int128_t)a->first + p->wall_offset - b->first - q->wall_offset;
    return exported ? apart > -WALL_TOLERANCE && apart < WALL_TOLERANCE : !apart;
}

/* Another file that still counts and has this process, or NULL. */
static const struct nvl_trace_file *holder_of(const struct fingerprint *print)
{
    for (const struct fingerprint *other = print->next_alike; other != print;
         other = other->next_alike)
        if (other->file != print->file && !other->file->repeat && is_same_process(print, other))
            return other->file;
    return NULL;
}

/* Drops the fingerprints of empty processes, completes the others and links those alike. */
static int link_alike(struct fingerprints *prints, struct nvtxlite_trace *trace,
                      const struct nvtxlite_trace *scanned, size_t first_export)
{
    struct nvl_map rings = {0};
    size_t kept = 0;
    int status = 0;
    for (size_t i = 0; i < prints->all.count && !status; i++) {
        if (!prints->all.items[i].process)
            continue;
        struct fingerprint *print = &prints->all.items[kept++];
        *print = prints->all.items[i];
        print->file = &trace->files.items[scanned->processes.items[i]->file - scanned->files.items];
        print->imported = !strcmp(scanned->processes.items[i]->public.clock, NVL_IMPORTED_CLOCK);
        print->exported = print->file->source >= first_export;
        uint64_t moment = print->moment - print->sum * (uint64_t)print->first;
        struct fingerprint *alike = nvl_map_pointer(&rings, print->sum, moment);
        print->next_alike = alike ? alike->next_alike : print;
        if (alike)
            alike->next_alike = print;
        else
            status = nvl_map_put(&rings, print->sum, moment, (uintptr_t)print);
    }
    prints->all.count = kept;
    nvl_map_free(&rings);
    return status;
}

/* A file's processes are consecutive. The last file goes first, so originals outlast exports. */
static int choose(const struct fingerprints *prints, struct nvtxlite_error *error)
{
    const struct fingerprint *all = prints->all.items;
    for (size_t end = prints->all.count; end;) {
        struct nvl_trace_file *file = all[end - 1].file;
        const struct nvl_trace_file *holder = NULL;
        bool held = true;
        for (; end && all[end - 1].file == file; end--)
            held = held && all[end - 1].imported && (holder = holder_of(&all[end - 1]));
        if (held && holder)
            nvl_file_pass_over(file, holder->name);
    }
    for (size_t i = 0; i < prints->all.count; i++) {
        const struct nvl_trace_file *holder =
            all[i].imported && !all[i].file->repeat ? holder_of(&all[i]) : NULL;
        if (holder)
            return nvl_fail(error, -EINVAL, NVL_PARTLY_REPEATS, all[i].file->name, holder->name);
    }
    return 0;
}

int nvl_repeats_remove(struct nvtxlite_trace *trace, size_t first_export,
                       struct nvtxlite_error *error)
{
    struct fingerprints prints = {0};
    struct nvtxlite_trace *scanned = nvl_trace_borrow(trace, false);
    if (!scanned)
        return -ENOMEM;
    scanned->axis.on = false;
    int status = nvtxlite_trace_scan(
        scanned, &(struct nvtxlite_visitor){&prints, NULL, add_range, add_event, COMPARED});
    if (!status)
        status = link_alike(&prints, trace, scanned, first_export);
    if (!status)
        status = choose(&prints, error);
    free(prints.all.items);
    nvtxlite_trace_free(scanned);
    return status;
}

struct holding {
    uint64_t process;
    const struct nvl_trace_file *file;
};

static int by_process_and_time(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;
    return a->process != b->process ? NVL_ORDER(a->process, b->process)
                                    : NVL_ORDER(a->file->first, b->file->first);
}

int nvl_overlaps_refuse(const struct nvl_survey *surveys, size_t count,
                        struct nvtxlite_error *error)
{
    NVL_ARRAY(struct holding) all = {0};
    int status = 0;
    for (const struct nvl_survey *survey = surveys; survey < surveys + count; survey++)
        for (size_t i = 0; i < survey->processes.count && !survey->file->repeat && !status; i++)
            status = NVL_ARRAY_ADD(all, {survey->processes.items[i], survey->file});
    NVL_ARRAY_SORT(all, by_process_and_time);
    for (size_t i = 1; i < all.count && !status; i++) {
        const struct holding *a = &all.items[i - 1], *b = &all.items[i];
        if (a->process == b->process && a->file != b->file && b->file->first < a->file->last &&
            a->file->first < b->file->last)
            status = nvl_fail(error, -EINVAL,
                              "%s and %s hold the same process at the same time, so some events "
                              "would count twice; name only one of them",
                              a->file->name, b->file->name);
    }
    free(all.items);
    return status;
}
