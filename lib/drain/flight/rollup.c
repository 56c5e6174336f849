#include "drain/flight/rollup.h"

#include "base/io.h"
#include "drain/flight/retained_state.h"
#include "stats/distribution.h"
#include "stats/gpu_join.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_PATHS 8192
#define BUDGET (2 << 20) /* bytes of durations, before they go into histograms */
#define OTHER_NAMES "(other names)"
#define BIT(name) NVTXLITE_KIND_BIT(NVTXLITE_##name)
#define GPU_WORK (BIT(KERNEL) | BIT(MEMCPY) | BIT(MEMSET) | BIT(GRAPH))

/* Path 0 is the parent of the outermost. Its GPU time is what no range launched. */
struct path {
    struct nvl_distribution times;
    int64_t self, gpu;
    const char *domain, *name;
    uint32_t parent;
    uint8_t kind, copy_kind;
};

struct rollup {
    const struct nvl_fold *fold;
    struct nvtxlite_trace *trace;
    NVL_ARRAY(struct path) paths;
    struct nvl_map numbers;         /* of paths */
    NVL_ARRAY(uint32_t) recent;     /* by label, the path that a push last led to */
    NVL_ARRAY(uint32_t) renumbered; /* by the number in an earlier rollup */
    struct nvl_gpu_join own, ahead, *filling;
    int64_t budget;
    struct nvl_retained_state retained;
};

/* Returns 0 without memory. */
static uint32_t path_of(struct rollup *rollup, uint32_t parent, const struct nvtxlite_event *event,
                        unsigned kind, uint64_t copy_kind)
{
    struct path path = {
        .domain = event->domain, .name = event->name, parent, (uint8_t)kind, (uint8_t)copy_kind};
    uint64_t where = (uint64_t)parent << 16 | kind << 8 | path.copy_kind, label = event->label;
    uint64_t number = nvl_map_get(&rollup->numbers, where, label);
    if (NVL_LIKELY(number))
        return (uint32_t)number;
    if (rollup->paths.count >= MAX_PATHS || !strcmp(event->name, OTHER_NAMES)) {
        path = (struct path){.domain = "", .name = OTHER_NAMES, .kind = path.kind};
        where = kind << 8;
        label = UINT64_MAX;
        number = nvl_map_get(&rollup->numbers, where, label);
    }
    if (number)
        return (uint32_t)number;
    number = rollup->paths.count;
    struct path *added = NVL_ARRAY_PUSH(rollup->paths);
    if (!added || nvl_map_put(&rollup->numbers, where, label, number))
        return 0;
    *added = path;
    return (uint32_t)number;
}

NVL_INLINE uint32_t pushed_path(struct rollup *rollup, uint32_t parent, uint32_t label)
{
    uint32_t *recent = NVL_ARRAY_AT(rollup->recent, label);
    if (recent && NVL_UNLIKELY(!*recent || rollup->paths.items[*recent].parent != parent)) {
        struct nvtxlite_event event = {.label = label};
        nvtxlite_trace_label(rollup->trace, label, &event.domain, &event.name);
        *recent = path_of(rollup, parent, &event, NVTXLITE_PUSH, 0);
    }
    return recent ? *recent : 0;
}

static uint32_t path_number(const struct nvtxlite_range *pushed)
{
    return pushed ? (uint32_t)pushed->user[0].number : 0;
}

static int enter(void *context, struct nvtxlite_range *range)
{
    range->user[0].number = pushed_path(context, path_number(range->parent), range->event.label);
    return range->user[0].number ? 0 : -ENOMEM;
}

/* user[1] of a range adds up its children that have been folded. */
static int leave(void *context, struct nvtxlite_range *range)
{
    struct rollup *rollup = context;
    const struct nvtxlite_event *event = &range->event;
    uint32_t number = event->kind == NVTXLITE_PUSH ? path_number(range)
                                                   : path_of(rollup, 0, event, event->kind, 0);
    if (!number || (rollup->own.work.count && nvl_gpu_join_claim(&rollup->own, number, event)))
        return -ENOMEM;
    if (range->state != NVTXLITE_RANGE_CLOSED)
        return range->state == NVTXLITE_RANGE_LOST ? nvl_retained_lost(&rollup->retained, event)
                                                   : 0;
    if (rollup->ahead.work.count &&
        (nvl_gpu_join_claim(&rollup->ahead, number, event) ||
         (!range->parent && nvl_gpu_join_claim(&rollup->ahead, 0, event))))
        return -ENOMEM;
    struct path *path = &rollup->paths.items[number];
    path->self += range->self;
    if (range->parent)
        range->parent->user[1].number += (uint64_t)(event->end - event->start);
    return nvl_distribution_add(&path->times, event->end - event->start, &rollup->budget);
}

static int add_leaves(void *context, const struct nvl_leaves *leaves)
{
    struct rollup *rollup = context;
    struct nvtxlite_range *parent = (struct nvtxlite_range *)leaves->parent;
    for (size_t i = 0, count; i < leaves->count; i += count) {
        uint32_t number = pushed_path(rollup, path_number(parent), leaves->labels[i]);
        struct path *path = &rollup->paths.items[number];
        int64_t before = nvl_distribution_moments(&path->times).sum;
        count = nvl_leaves_alike(leaves, i);
        if (!number ||
            nvl_distribution_add_spans(&path->times, leaves->times + 2 * i, count, &rollup->budget))
            return -ENOMEM;
        int64_t time = nvl_distribution_moments(&path->times).sum - before;
        path->self += time;
        if (parent)
            parent->user[1].number += (uint64_t)time;
    }
    return 0;
}

static int add_earlier(struct rollup *rollup, const struct nvtxlite_event *event)
{
    const union nvtxlite_fields *fields = event->fields;
    uint64_t old = fields->earlier.path, above = fields->earlier.parent;
    if (old > 2 * (uint64_t)MAX_PATHS || (old && above >= old))
        return 0;
    uint32_t *number = NVL_ARRAY_AT(rollup->renumbered, old);
    if (!number || (old && !(*number = path_of(rollup, rollup->renumbered.items[above], event,
                                               fields->earlier.kind % NVTXLITE_KIND_LIMIT,
                                               fields->earlier.copy_kind))))
        return -ENOMEM;
    struct path *path = &rollup->paths.items[*number];
    path->self += fields->earlier.self;
    path->gpu += fields->earlier.gpu;
    return nvl_distribution_merge(&path->times, fields->earlier.times, &rollup->budget);
}

static int add_event(void *context, const struct nvtxlite_event *event)
{
    struct rollup *rollup = context;
    if (event->kind == NVTXLITE_EARLIER)
        return add_earlier(rollup, event);
    if (!((GPU_WORK | BIT(CUDA_API) | BIT(MARK)) >> event->kind & 1))
        return nvl_retained_event(&rollup->retained, event);
    if (!event->start && !event->end)
        return 0;
    uint32_t number = path_of(rollup, 0, event, event->kind,
                              event->kind == NVTXLITE_MEMCPY ? event->fields->gpu.copy_kind : 0);
    return number ? nvl_distribution_add(&rollup->paths.items[number].times,
                                         event->end - event->start, &rollup->budget)
                  : -ENOMEM;
}

static int join_event(void *context, const struct nvtxlite_event *event)
{
    struct rollup *rollup = context;
    if (event->kind == NVTXLITE_CUDA_API)
        return nvl_gpu_join_call(&rollup->own, event) | nvl_gpu_join_call(&rollup->ahead, event);
    return event->start || event->end ? nvl_gpu_join_work(rollup->filling, event) : 0;
}

int nvl_chunk_runs_feed(struct nvl_feed *scan, const struct nvl_chunk_run *runs, size_t count,
                        uint64_t kinds, const _Atomic bool *cancelled)
{
    int status = scan ? 0 : -ENOMEM;
    for (const struct nvl_chunk_run *run = runs; run < runs + count; run++)
        for (size_t i = 0; i < run->count && !status; i++)
            if (cancelled && *cancelled)
                status = -ECANCELED;
            else if (run->chunks[i].kinds & kinds)
                status = nvl_feed_chunk(scan, run->fd, run->chunks[i].offset);
    return status;
}

static int join_gpu(struct rollup *rollup)
{
    const struct nvl_fold *fold = rollup->fold;
    struct nvtxlite_visitor visitor = {rollup, .event = join_event, .kinds = GPU_WORK};
    struct nvl_feed *scan = nvl_feed_new(rollup->trace, &visitor, NULL);
    int status = 0;
    for (int round = 0; round < 2 && !status; round++) {
        rollup->filling = &rollup->own;
        status = nvl_chunk_runs_feed(scan, fold->parts, NVL_COUNT(fold->parts), visitor.kinds,
                                     fold->cancelled);
        rollup->filling = &rollup->ahead;
        if (!status)
            status = nvl_chunk_runs_feed(scan, &fold->ahead, 1, visitor.kinds, fold->cancelled);
        visitor.kinds = BIT(CUDA_API);
    }
    nvl_feed_free(scan);
    nvl_gpu_join_seal(&rollup->own);
    nvl_gpu_join_seal(&rollup->ahead);
    return status;
}

/* The rest of the trace will see the whole of an open range, but not its folded children. */
static int leave_open(void *context, struct nvtxlite_range *range)
{
    struct rollup *rollup = context;
    struct nvtxlite_range so_far = *range;
    if (range->event.kind == NVTXLITE_PUSH)
        rollup->paths.items[path_number(range)].self -= (int64_t)range->user[1].number;
    so_far.state = NVTXLITE_RANGE_OPEN;
    so_far.event.end = NVL_MAX_TIME;
    bool begun = range->event.kind != NVTXLITE_END && !(range->event.flags & NVTXLITE_PLACEHOLDER);
    int status = begun ? leave(rollup, &so_far) : 0;
    return status ? status : nvl_retained_open(&rollup->retained, &range->event);
}

/* Late work of a folded range is credited to it here, and will look unattributed in the rest. */
static int settle_gpu(struct rollup *rollup, struct nvl_gpu_join *join)
{
    struct nvl_gpu_share unclaimed, all;
    int64_t *busy = calloc(rollup->paths.count, sizeof *busy);
    int status = busy ? nvl_gpu_join_settle(join, busy, &unclaimed, &all) : -ENOMEM;
    if (!status)
        busy[0] = join == &rollup->own ? unclaimed.busy : -busy[0];
    for (size_t i = 0; i < rollup->paths.count && !status; i++)
        rollup->paths.items[i].gpu += busy[i];
    free(busy);
    return status;
}

static int write_paths(struct rollup *rollup)
{
    struct nvl_buffer times = {0};
    int status = 0;
    for (size_t i = 0; i < rollup->paths.count && !status; i++) {
        const struct path *path = &rollup->paths.items[i];
        nvl_buffer_clear(&times);
        nvl_distribution_save(&path->times, &times);
        union nvtxlite_fields fields = {0};
        fields.earlier.kind = path->kind;
        fields.earlier.path = i;
        fields.earlier.parent = path->parent;
        fields.earlier.self = path->self;
        fields.earlier.gpu = path->gpu;
        fields.earlier.copy_kind = path->copy_kind;
        fields.earlier.times = (char *)times.data;
        status = times.failed ? -ENOMEM
                              : nvl_retained_write(&rollup->retained,
                                                   &(struct nvtxlite_event){
                                                       NVTXLITE_EARLIER, .name = path->name,
                                                       .domain = path->domain, .fields = &fields});
    }
    nvl_buffer_free(&times);
    return status;
}

static int fold_events(struct rollup *rollup, struct nvl_buffer *out)
{
    struct nvtxlite_visitor visitor = {rollup, enter, leave, add_event, NVTXLITE_ALL_KINDS};
    bool gpu = rollup->own.work.count || rollup->ahead.work.count;
    struct nvl_feed *scan = nvl_feed_new(rollup->trace, &visitor, gpu ? NULL : add_leaves);
    int status = nvl_chunk_runs_feed(scan, rollup->fold->parts, NVL_COUNT(rollup->fold->parts),
                                     NVTXLITE_ALL_KINDS, rollup->fold->cancelled);
    if (!status)
        status = nvl_feed_each_open(scan, leave_open, rollup);
    nvl_feed_free(scan);
    if (!status && gpu)
        status = settle_gpu(rollup, &rollup->own) | settle_gpu(rollup, &rollup->ahead);
    if (!status)
        status = nvl_retained_begin_writing(&rollup->retained, rollup->trace, out);
    if (!status)
        status = write_paths(rollup);
    return status ? status : nvl_retained_finish(&rollup->retained);
}

int nvl_rollup_fold(const struct nvl_fold *fold, struct nvl_buffer *out)
{
    struct rollup *rollup = calloc(1, sizeof *rollup);
    if (!rollup)
        return -ENOMEM;
    rollup->fold = fold;
    rollup->budget = BUDGET;
    rollup->trace = nvtxlite_trace_new();
    const struct path *root = NVL_ARRAY_PUSH(rollup->paths);
    int status = rollup->trace && root ? 0 : -ENOMEM;
    if (!status && !(status = join_gpu(rollup)))
        status = fold_events(rollup, out);
    nvl_retained_free(&rollup->retained);
    for (size_t i = 0; i < rollup->paths.count; i++)
        nvl_distribution_free(&rollup->paths.items[i].times);
    free(rollup->paths.items);
    free(rollup->recent.items);
    free(rollup->renumbered.items);
    nvl_map_free(&rollup->numbers);
    nvl_gpu_join_free(&rollup->own);
    nvl_gpu_join_free(&rollup->ahead);
    nvtxlite_trace_free(rollup->trace);
    free(rollup);
    return status;
}

int nvl_rollup_open(struct nvl_rollup_file *opened, const struct nvl_buffer *rollup)
{
    const uint64_t start = sizeof(struct nvl_file_header);
    int fd = memfd_create("nvtxlite-rollup", MFD_CLOEXEC);
    int status = fd < 0 ? -errno : nvl_write_at(fd, rollup->data, rollup->size, start);
    *opened = (struct nvl_rollup_file){.run.fd = fd};
    if (!status)
        status = nvl_chunks_extend(&opened->chunks, fd, start + rollup->size);
    opened->run = (struct nvl_chunk_run){fd, opened->chunks.all.items, opened->chunks.all.count};
    return status;
}

void nvl_rollup_close(struct nvl_rollup_file *opened)
{
    if (opened->run.fd >= 0)
        close(opened->run.fd);
    free(opened->chunks.all.items);
}
