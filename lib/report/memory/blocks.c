#include "report/memory/blocks.h"

#include "base/external_sort.h"
#include "report/memory/live.h"

#include <errno.h>
#include <stdlib.h>

#define SORT_BUDGET ((size_t)16 << 20)

/* An event in the sorter. A PUSH or POP stands for an end of a range that the filter chose. */
struct step {
    uint64_t kind, tid, address;
    union {
        struct {
            uint64_t size, site, range, outside;
            const char *region;
        };
        struct nvl_access access;
    };
};

struct thread {
    const struct nvtxlite_range *innermost;
    /* Its last free waits here, since the next event may undo it. */
    struct nvl_sort_key freed_at;
    uint64_t freed;
};

struct player {
    struct nvl_filter *filter;
    const struct nvl_block_visitor *visitor;
    bool by_range, sampled;
    struct nvl_sorter *sorter;
    NVL_ARRAY(struct thread) threads;
    struct nvl_map stacks; /* (process, site) -> text */
    struct nvl_map chosen; /* tid -> chosen ranges that are open, plus 1 */
    struct nvl_live heap, regions;
};

static struct nvl_sort_key key_at(const struct nvtxlite_event *event, int64_t time, unsigned kind)
{
    uint64_t rank = kind == NVTXLITE_PUSH ? 0 : kind == NVTXLITE_POP ? 2 : 1;
    return (struct nvl_sort_key){{event->thread->process->index, NVL_SORT_TIME(time), rank}};
}

static int enter(void *context, struct nvtxlite_range *range)
{
    struct player *player = context;
    struct thread *thread = NVL_ARRAY_AT(player->threads, range->event.thread->index);
    if (thread)
        thread->innermost = range;
    return thread ? 0 : -ENOMEM;
}

static int leave(void *context, struct nvtxlite_range *range)
{
    struct player *player = context;
    const struct nvtxlite_event *event = &range->event;
    if (event->kind == NVTXLITE_PUSH) {
        struct thread *thread = &player->threads.items[event->thread->index];
        if (thread->innermost == range)
            thread->innermost = range->parent;
    }
    if (!player->by_range || !nvl_filter_keeps(player->filter, event))
        return 0;
    struct step step = {NVTXLITE_PUSH, (uint64_t)event->thread->tid};
    int status = nvl_sorter_add(player->sorter, key_at(event, event->start, step.kind), &step);
    step.kind = NVTXLITE_POP;
    return status ? status
                  : nvl_sorter_add(player->sorter, key_at(event, event->end, step.kind), &step);
}

static int release_free(struct player *player, struct thread *thread)
{
    struct step step = {NVTXLITE_FREE, .address = thread->freed};
    thread->freed = 0;
    return step.address ? nvl_sorter_add(player->sorter, thread->freed_at, &step) : 0;
}

static int describe_allocation(struct player *player, const struct thread *thread,
                               const struct nvtxlite_event *event, struct step *step)
{
    const union nvtxlite_fields *fields = event->fields;
    int64_t label = thread->innermost ? thread->innermost->event.label : NVL_NO_RANGE;
    if (thread->innermost && player->filter->query.fold)
        label = nvl_filter_fold(player->filter, (uint32_t)label);
    step->address = fields->block.address;
    step->size = fields->block.size;
    step->site = fields->block.site;
    step->outside = fields->block.outside;
    step->range = (uint32_t)(label + 1);
    if (label < 0)
        return -ENOMEM;
    return step->site && fields->block.stack
               ? nvl_map_put(&player->stacks, event->thread->process->index, step->site,
                             (uintptr_t)fields->block.stack)
               : 0;
}

static int collect(void *context, const struct nvtxlite_event *event)
{
    struct player *player = context;
    const union nvtxlite_fields *fields = event->fields;
    struct nvl_sort_key key = key_at(event, event->start, event->kind);
    struct step step = {event->kind, (uint64_t)event->thread->tid};
    struct thread *thread = NVL_ARRAY_AT(player->threads, event->thread->index);
    if (!thread)
        return -ENOMEM;
    if (event->kind == NVTXLITE_FREE && fields->block.undone) {
        thread->freed = thread->freed == fields->block.address ? 0 : thread->freed;
        return 0;
    }
    int status = release_free(player, thread);
    if (status)
        return status;
    if (event->kind == NVTXLITE_FREE) {
        thread->freed = fields->block.address;
        thread->freed_at = key;
        return 0;
    }
    if (event->kind == NVTXLITE_ALLOC) {
        status = describe_allocation(player, thread, event, &step);
    } else if (event->kind == NVTXLITE_ACCESS) {
        player->sampled = true;
        step.tid = fields->access.tid;
        step.address = fields->access.address;
        step.access = (struct nvl_access){fields->access.weight, fields->access.latency,
                                          fields->access.source, fields->access.level};
    } else if (fields->object.type == NVTXLITE_OBJECT_REGION) {
        step.address = fields->object.handle;
        step.size = fields->object.size;
        step.region = event->name;
    } else {
        return 0;
    }
    return status ? status : nvl_sorter_add(player->sorter, key, &step);
}

static bool is_kept(struct player *player, const struct step *step, int64_t time)
{
    struct nvl_filter *filter = player->filter;
    filter->applied |= NVL_WINDOW_FILTERS;
    return (!filter->filters || (time >= filter->from && time < filter->to)) &&
           (!player->by_range || nvl_map_get(&player->chosen, step->tid, 0) > 1);
}

static int play_free(struct player *player, uint64_t address, int64_t time)
{
    const struct nvl_block_visitor *visitor = player->visitor;
    struct nvl_block block;
    return nvl_live_remove(&player->heap, address, &block) && block.counted && visitor->freed
               ? visitor->freed(visitor->context, &block, time)
               : 0;
}

static int play_allocation(struct player *player, const struct step *step, uint64_t process,
                           int64_t time)
{
    const struct nvl_block_visitor *visitor = player->visitor;
    struct nvl_block block = {step->address,
                              step->size,
                              time,
                              (int64_t)step->tid,
                              nvl_map_pointer(&player->stacks, process, step->site),
                              .range = (uint32_t)step->range - 1,
                              .counted = !step->outside && is_kept(player, step, time)};
    /* If the address is in use, a free was lost. */
    int status = play_free(player, step->address, time);
    if (!status)
        status = nvl_live_add(&player->heap, &block);
    return !status && block.counted && visitor->allocated
               ? visitor->allocated(visitor->context, &block)
               : status;
}

static int play(struct player *player, const struct step *step, uint64_t process, int64_t time)
{
    const struct nvl_block_visitor *visitor = player->visitor;
    struct nvl_block region;
    switch (step->kind) {
    case NVTXLITE_ALLOC:
        return play_allocation(player, step, process, time);
    case NVTXLITE_FREE:
        return play_free(player, step->address, time);
    case NVTXLITE_ACCESS: {
        if (!is_kept(player, step, time))
            return 0;
        const struct nvl_block *block = nvl_live_find(&player->regions, step->address);
        block = block ? block : nvl_live_find(&player->heap, step->address);
        return visitor->accessed(visitor->context, block, &step->access);
    }
    case NVTXLITE_NAME:
    case NVTXLITE_UNNAME:
        nvl_live_remove(&player->regions, step->address, &region);
        region = (struct nvl_block){step->address, step->size, time, .region = step->region,
                                    .range = NVL_NO_RANGE};
        return step->kind == NVTXLITE_NAME ? nvl_live_add(&player->regions, &region) : 0;
    default: {
        uint64_t open = NVL_MAX(nvl_map_get(&player->chosen, step->tid, 0), 1);
        return nvl_map_put(&player->chosen, step->tid, 0,
                           step->kind == NVTXLITE_PUSH ? open + 1 : NVL_MAX(open - 1, 1));
    }
    }
}

static int play_all(struct player *player)
{
    const struct nvl_block_visitor *visitor = player->visitor;
    struct nvl_sort_key key;
    struct step step;
    int status = 0;
    for (uint64_t process = UINT64_MAX; !status;) {
        int more = nvl_sorter_next(player->sorter, &key, &step);
        if (more <= 0)
            return more;
        if (key.word[0] != process) {
            process = key.word[0];
            nvl_live_free(&player->heap);
            nvl_live_free(&player->regions);
            player->heap.searchable = player->regions.searchable = player->sampled;
            if (visitor->begin)
                status =
                    visitor->begin(visitor->context, nvtxlite_trace_process(player->filter->trace,
                                                                            (uint32_t)process));
        }
        if (!status)
            status = play(player, &step, process, (int64_t)NVL_SORT_TIME(key.word[1]));
    }
    return status;
}

int nvl_blocks_play(struct nvl_filter *filter, const struct nvl_block_visitor *visitor)
{
    struct player player = {filter, visitor, (filter->filters & ~NVL_WINDOW_FILTERS) != 0,
                            .sorter = nvl_sorter_new(sizeof(struct step), SORT_BUDGET)};
    struct nvtxlite_visitor scan = {&player, enter, leave, collect,
                                    NVTXLITE_KIND_BIT(NVTXLITE_ALLOC) |
                                        NVTXLITE_KIND_BIT(NVTXLITE_FREE)};
    if (visitor->accessed)
        scan.kinds |= NVTXLITE_KIND_BIT(NVTXLITE_ACCESS) | NVTXLITE_KIND_BIT(NVTXLITE_NAME) |
                      NVTXLITE_KIND_BIT(NVTXLITE_UNNAME);
    int status = player.sorter ? nvtxlite_trace_scan(filter->trace, &scan) : -ENOMEM;
    for (size_t i = 0; i < player.threads.count && !status; i++)
        status = release_free(&player, &player.threads.items[i]);
    if (!status)
        status = play_all(&player);
    nvl_sorter_free(player.sorter);
    free(player.threads.items);
    nvl_map_free(&player.stacks);
    nvl_map_free(&player.chosen);
    nvl_live_free(&player.heap);
    nvl_live_free(&player.regions);
    return status;
}
