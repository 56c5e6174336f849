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

struct ledger {
    const struct nvl_fold *fold;
    struct nvtxlite_trace *trace;
    NVL_ARRAY(struct path) paths;
    struct nvl_map numbers;         /* of paths */
    NVL_ARRAY(uint32_t) recent;     /* by label, the path that a push last led to */
    NVL_ARRAY(uint32_t) renumbered; /* by the number in an earlier ledger */
    struct nvl_gpu_join own, ahead, *filling;
    int64_t budget;
    struct nvl_retained carry;
};

/* Returns 0 without memory. */
static uint32_t path_of(struct ledger *ledger, uint32_t parent, const struct nvtxlite_event *event,
                        unsigned kind, uint64_t copy_kind)
{
    struct path path = {
        .domain = event->domain, .name = event->name, parent, (uint8_t)kind, (uint8_t)copy_kind};
    uint64_t where = (uint64_t)parent << 16 | kind << 8 | path.copy_kind, label = event->label;
    uint64_t number = nvl_map_get(&ledger->numbers, where, label);
    if (NVL_LIKELY(number))
        return (uint32_t)number;
    if (ledger->paths.count >= MAX_PATHS || !strcmp(event->name, OTHER_NAMES)) {
        path = (struct path){.domain = "", .name = OTHER_NAMES, .kind = path.kind};
        where = kind << 8;
        label = UINT64_MAX;
        number = nvl_map_get(&ledger->numbers, where, label);
    }
    if (number)
        return (uint32_t)number;
    number = ledger->paths.count;
    struct path *added = NVL_ARRAY_PUSH(ledger->paths);
    if (!added || nvl_map_put(&ledger->numbers, where, label, number))
        return 0;
    *added = path;
    return (uint32_t)number;
}

NVL_INLINE uint32_t pushed_path(struct ledger *ledger, uint32_t parent, uint32_t label)
{
    uint32_t *recent = NVL_ARRAY_AT(ledger->recent, label);
    if (recent && NVL_UNLIKELY(!*recent || ledger->paths.items[*recent].parent != parent)) {
        struct nvtxlite_event event = {.label = label};
        nvtxlite_trace_label(ledger->trace, label, &event.domain, &event.name);
        *recent = path_of(ledger, parent, &event, NVTXLITE_PUSH, 0);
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
    struct ledger *ledger = context;
    const struct nvtxlite_event *event = &range->event;
    uint32_t number = event->kind == NVTXLITE_PUSH ? path_number(range)
                                                   : path_of(ledger, 0, event, event->kind, 0);
    if (!number || (ledger->own.work.count && nvl_gpu_join_claim(&ledger->own, number, event)))
        return -ENOMEM;
    if (range->state != NVTXLITE_RANGE_CLOSED)
        return range->state == NVTXLITE_RANGE_LOST ? nvl_retained_lost(&ledger->carry, event) : 0;
    if (ledger->ahead.work.count &&
        (nvl_gpu_join_claim(&ledger->ahead, number, event) ||
         (!range->parent && nvl_gpu_join_claim(&ledger->ahead, 0, event))))
        return -ENOMEM;
    struct path *path = &ledger->paths.items[number];
    path->self += range->self;
    if (range->parent)
        range->parent->user[1].number += (uint64_t)(event->end - event->start);
    return nvl_distribution_add(&path->times, event->end - event->start, &ledger->budget);
}

static int add_leaves(void *context, const struct nvl_leaves *leaves)
{
    struct ledger *ledger = context;
    struct nvtxlite_range *parent = (struct nvtxlite_range *)leaves->parent;
    for (size_t i = 0, count; i < leaves->count; i += count) {
        uint32_t number = pushed_path(ledger, path_number(parent), leaves->labels[i]);
        struct path *path = &ledger->paths.items[number];
        int64_t before = nvl_distribution_moments(&path->times).sum;
        count = nvl_leaves_alike(leaves, i);
        if (!number ||
            nvl_distribution_add_spans(&path->times, leaves->times + 2 * i, count, &ledger->budget))
            return -ENOMEM;
        int64_t time = nvl_distribution_moments(&path->times).sum - before;
        path->self += time;
        if (parent)
            parent->user[1].number += (uint64_t)time;
    }
    return 0;
}

static int add_earlier(struct ledger *ledger, const struct nvtxlite_event *event)
{
    const union nvtxlite_fields *fields = event->fields;
    uint64_t old = fields->earlier.path, above = fields->earlier.parent;
    if (old > 2 * (uint64_t)MAX_PATHS || (old && above >= old))
        return 0;
    uint32_t *number = NVL_ARRAY_AT(ledger->renumbered, old);
    if (!number || (old && !(*number = path_of(ledger, ledger->renumbered.items[above], event,
                                               fields->earlier.kind % NVTXLITE_KIND_LIMIT,
                                               fields->earlier.copy_kind))))
        return -ENOMEM;
    struct path *path = &ledger->paths.items[*number];
    path->self += fields->earlier.self;
    path->gpu += fields->earlier.gpu;
    return nvl_distribution_merge(&path->times, fields->earlier.times, &ledger->budget);
}

static int add_event(void *context, const struct nvtxlite_event *event)
{
    struct ledger *ledger = context;
    if (event->kind == NVTXLITE_EARLIER)
        return add_earlier(ledger, event);
    if (!((GPU_WORK | BIT(CUDA_API) | BIT(MARK)) >> event->kind & 1))
        return nvl_retained_event(&ledger->carry, event);
    if (!event->start && !event->end)
        return 0;
    uint32_t number = path_of(ledger, 0, event, event->kind,
                              event->kind == NVTXLITE_MEMCPY ? event->fields->gpu.copy_kind : 0);
    return number ? nvl_distribution_add(&ledger->paths.items[number].times,
                                         event->end - event->start, &ledger->budget)
                  : -ENOMEM;
}

static int join_event(void *context, const struct nvtxlite_event *event)
{
    struct ledger *ledger = context;
    if (event->kind == NVTXLITE_CUDA_API)
        return nvl_gpu_join_call(&ledger->own, event) | nvl_gpu_join_call(&ledger->ahead, event);
    return event->start || event->end ? nvl_gpu_join_work(ledger->filling, event) : 0;
}

int nvl_shelves_feed(struct nvl_feed *scan, const struct nvl_shelf *shelves, size_t count,
                     uint64_t kinds, const _Atomic bool *cancelled)
{
    int status = scan ? 0 : -ENOMEM;
    for (const struct nvl_shelf *shelf = shelves; shelf < shelves + count; shelf++)
        for (size_t i = 0; i < shelf->count && !status; i++)
            if (cancelled && *cancelled)
                status = -ECANCELED;
            else if (shelf->chunks[i].kinds & kinds)
                status = nvl_feed_chunk(scan, shelf->fd, shelf->chunks[i].offset);
    return status;
}

static int join_gpu(struct ledger *ledger)
{
    const struct nvl_fold *fold = ledger->fold;
    struct nvtxlite_visitor visitor = {ledger, .event = join_event, .kinds = GPU_WORK};
    struct nvl_feed *scan = nvl_feed_new(ledger->trace, &visitor, NULL);
    int status = 0;
    for (int round = 0; round < 2 && !status; round++) {
        ledger->filling = &ledger->own;
        status = nvl_shelves_feed(scan, fold->parts, NVL_COUNT(fold->parts), visitor.kinds,
                                  fold->cancelled);
        ledger->filling = &ledger->ahead;
        if (!status)
            status = nvl_shelves_feed(scan, &fold->ahead, 1, visitor.kinds, fold->cancelled);
        visitor.kinds = BIT(CUDA_API);
    }
    nvl_feed_free(scan);
    nvl_gpu_join_seal(&ledger->own);
    nvl_gpu_join_seal(&ledger->ahead);
    return status;
}

/* The rest of the trace will see the whole of an open range, but not its folded children. */
static int leave_open(void *context, struct nvtxlite_range *range)
{
    struct ledger *ledger = context;
    struct nvtxlite_range so_far = *range;
    if (range->event.kind == NVTXLITE_PUSH)
        ledger->paths.items[path_number(range)].self -= (int64_t)range->user[1].number;
    so_far.state = NVTXLITE_RANGE_OPEN;
    so_far.event.end = NVL_MAX_TIME;
    bool begun = range->event.kind != NVTXLITE_END && !(range->event.flags & NVTXLITE_PLACEHOLDER);
    int status = begun ? leave(ledger, &so_far) : 0;
    return status ? status : nvl_retained_open(&ledger->carry, &range->event);
}

/* Late work of a folded range is credited to it here, and will look unattributed in the rest. */
static int settle_gpu(struct ledger *ledger, struct nvl_gpu_join *join)
{
    struct nvl_gpu_share unclaimed, all;
    int64_t *busy = calloc(ledger->paths.count, sizeof *busy);
    int status = busy ? nvl_gpu_join_settle(join, busy, &unclaimed, &all) : -ENOMEM;
    if (!status)
        busy[0] = join == &ledger->own ? unclaimed.busy : -busy[0];
    for (size_t i = 0; i < ledger->paths.count && !status; i++)
        ledger->paths.items[i].gpu += busy[i];
    free(busy);
    return status;
}

static int write_paths(struct ledger *ledger)
{
    struct nvl_buffer times = {0};
    int status = 0;
    for (size_t i = 0; i < ledger->paths.count && !status; i++) {
        const struct path *path = &ledger->paths.items[i];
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
                              : nvl_retained_write(&ledger->carry,
                                                   &(struct nvtxlite_event){
                                                       NVTXLITE_EARLIER, .name = path->name,
                                                       .domain = path->domain, .fields = &fields});
    }
    nvl_buffer_free(&times);
    return status;
}

static int fold_events(struct ledger *ledger, struct nvl_buffer *out)
{
    struct nvtxlite_visitor visitor = {ledger, enter, leave, add_event, NVTXLITE_ALL_KINDS};
    bool gpu = ledger->own.work.count || ledger->ahead.work.count;
    struct nvl_feed *scan = nvl_feed_new(ledger->trace, &visitor, gpu ? NULL : add_leaves);
    int status = nvl_shelves_feed(scan, ledger->fold->parts, NVL_COUNT(ledger->fold->parts),
                                  NVTXLITE_ALL_KINDS, ledger->fold->cancelled);
    if (!status)
        status = nvl_feed_each_open(scan, leave_open, ledger);
    nvl_feed_free(scan);
    if (!status && gpu)
        status = settle_gpu(ledger, &ledger->own) | settle_gpu(ledger, &ledger->ahead);
    if (!status)
        status = nvl_retained_begin_writing(&ledger->carry, ledger->trace, out);
    if (!status)
        status = write_paths(ledger);
    return status ? status : nvl_retained_finish(&ledger->carry);
}

int nvl_rollup_fold(const struct nvl_fold *fold, struct nvl_buffer *out)
{
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (!ledger)
        return -ENOMEM;
    ledger->fold = fold;
    ledger->budget = BUDGET;
    ledger->trace = nvtxlite_trace_new();
    const struct path *root = NVL_ARRAY_PUSH(ledger->paths);
    int status = ledger->trace && root ? 0 : -ENOMEM;
    if (!status && !(status = join_gpu(ledger)))
        status = fold_events(ledger, out);
    nvl_retained_free(&ledger->carry);
    for (size_t i = 0; i < ledger->paths.count; i++)
        nvl_distribution_free(&ledger->paths.items[i].times);
    free(ledger->paths.items);
    free(ledger->recent.items);
    free(ledger->renumbered.items);
    nvl_map_free(&ledger->numbers);
    nvl_gpu_join_free(&ledger->own);
    nvl_gpu_join_free(&ledger->ahead);
    nvtxlite_trace_free(ledger->trace);
    free(ledger);
    return status;
}

int nvl_rollup_spread(struct nvl_rollup_file *spread, const struct nvl_buffer *ledger)
{
    const uint64_t start = sizeof(struct nvl_file_header);
    int fd = memfd_create("nvtxlite-ledger", MFD_CLOEXEC);
    int status = fd < 0 ? -errno : nvl_write_at(fd, ledger->data, ledger->size, start);
    *spread = (struct nvl_rollup_file){.shelf.fd = fd};
    if (!status)
        status = nvl_chunks_extend(&spread->chunks, fd, start + ledger->size);
    spread->shelf = (struct nvl_shelf){fd, spread->chunks.all.items, spread->chunks.all.count};
    return status;
}

void nvl_rollup_put_away(struct nvl_rollup_file *spread)
{
    if (spread->shelf.fd >= 0)
        close(spread->shelf.fd);
    free(spread->chunks.all.items);
}
