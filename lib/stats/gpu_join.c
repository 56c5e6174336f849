#include "stats/gpu_join.h"

#include "base/search.h"
#include "stats/distribution.h"

#include <errno.h>
#include <stdlib.h>

int nvl_gpu_join_work(struct nvl_gpu_join *join, const struct nvtxlite_event *work)
{
    uint32_t process = work->thread->process->index;
    uint64_t id = work->fields->gpu.correlation, launch = nvl_map_get(&join->by_id, process, id);
    if (id && !launch) {
        struct nvl_gpu_launch *added = NVL_ARRAY_PUSH(join->launches);
        launch = join->launches.count;
        if (!added || nvl_map_put(&join->by_id, process, id, launch))
            return -ENOMEM;
        added->tid = NVL_NO_LAUNCHER;
    }
    struct nvl_gpu_work *item = NVL_ARRAY_PUSH(join->work);
    if (!item)
        return -ENOMEM;
    *item = (struct nvl_gpu_work){
        {NVL_NO_LAUNCHER}, work->start, work->end, process, (uint32_t)work->fields->gpu.device,
        (uint32_t)launch};
    return 0;
}

int nvl_gpu_join_call(struct nvl_gpu_join *join, const struct nvtxlite_event *call)
{
    uint64_t number =
        nvl_map_get(&join->by_id, call->thread->process->index, call->fields->api.correlation);
    if (!number || (!call->start && !call->end))
        return 0;
    struct nvl_gpu_launch *launch = &join->launches.items[number - 1];
    struct nvl_sort_key known = nvl_call_order((uint64_t)launch->tid, launch->time, call->end),
                        found = nvl_call_order(call->fields->api.tid, call->start, call->end);
    if (launch->tid == NVL_NO_LAUNCHER || nvl_sort_key_order(&found, &known) < 0)
        *launch = (struct nvl_gpu_launch){(int64_t)call->fields->api.tid, call->start};
    return 0;
}

static int by_launch(const void *left, const void *right)
{
    const struct nvl_gpu_work *a = left, *b = right;
    if (a->process != b->process)
        return NVL_ORDER(a->process, b->process);
    return a->from.tid != b->from.tid ? NVL_ORDER(a->from.tid, b->from.tid)
                                      : NVL_ORDER(a->from.time, b->from.time);
}

void nvl_gpu_join_seal(struct nvl_gpu_join *join)
{
    for (size_t i = 0; i < join->work.count; i++)
        if (join->work.items[i].launch)
            join->work.items[i].from = join->launches.items[join->work.items[i].launch - 1];
    NVL_ARRAY_SORT(join->work, by_launch);
}

/* The first work that the thread launched at or after `time`. */
static size_t find(const struct nvl_gpu_join *join, const struct nvtxlite_thread *thread,
                   int64_t time)
{
    struct nvl_gpu_work key = {{thread->tid, time}, .process = thread->process->index};
    return NVL_PARTITION_POINT(i, 0, join->work.count, by_launch(&join->work.items[i], &key) < 0);
}

struct nvl_gpu_claim nvl_gpu_join_find(const struct nvl_gpu_join *join,
                                       const struct nvtxlite_event *range)
{
    size_t first = find(join, range->thread, range->start),
           end = find(join, range->thread, range->end);
    return (struct nvl_gpu_claim){0, first, NVL_MAX(first, end)};
}

int nvl_gpu_join_claim(struct nvl_gpu_join *join, uint32_t owner,
                       const struct nvtxlite_event *range)
{
    struct nvl_gpu_claim found = nvl_gpu_join_find(join, range);
    if (found.first == found.end)
        return 0;
    struct nvl_gpu_claim *claim = NVL_ARRAY_PUSH(join->claims);
    if (!claim)
        return -ENOMEM;
    *claim = (struct nvl_gpu_claim){owner, found.first, found.end};
    return 0;
}

static int by_owner(const void *left, const void *right)
{
    const struct nvl_gpu_claim *a = left, *b = right;
    return a->owner != b->owner ? NVL_ORDER(a->owner, b->owner) : NVL_ORDER(a->first, b->first);
}

static int by_device(const void *left, const void *right)
{
    const struct nvl_gpu_work *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->process != b->process)
        return NVL_ORDER(a->process, b->process);
    return a->device != b->device ? NVL_ORDER(a->device, b->device) : NVL_ORDER(a->start, b->start);
}

static struct nvl_gpu_share measure(struct nvl_gpu_work **work, size_t count)
{
    int64_t busy = 0, reached = 0;
    qsort(work, count, sizeof(void *), by_device);
    for (size_t i = 0; i < count; i++) {
        if (!i || work[i]->process != work[i - 1]->process ||
            work[i]->device != work[i - 1]->device)
            reached = work[i]->start;
        if (work[i]->end > reached) {
            busy = nvl_add_capped(busy, work[i]->end - NVL_MAX(reached, work[i]->start));
            reached = work[i]->end;
        }
    }
    return (struct nvl_gpu_share){busy, (int64_t)count};
}

int nvl_gpu_join_settle(struct nvl_gpu_join *join, int64_t *busy, struct nvl_gpu_share *unclaimed,
                        struct nvl_gpu_share *all)
{
    struct nvl_gpu_work *work = join->work.items,
                        **chosen = calloc(join->work.count + 1, sizeof(void *));
    struct nvl_gpu_claim *claims = join->claims.items;
    if (!chosen)
        return -ENOMEM;
    NVL_ARRAY_SORT(join->claims, by_owner);
    size_t count = 0, next = 0;
    for (size_t i = 0; i < join->claims.count; i++) {
        /* An owner's claims may overlap; `next` takes each piece of work once. */
        for (next = NVL_MAX(next, claims[i].first); next < claims[i].end; next++) {
            work[next].claimed = true;
            chosen[count++] = &work[next];
        }
        if (i + 1 == join->claims.count || claims[i + 1].owner != claims[i].owner) {
            busy[claims[i].owner] = measure(chosen, count).busy;
            count = next = 0;
        }
    }
    for (size_t i = 0; i < join->work.count; i++)
        if (!work[i].claimed)
            chosen[count++] = &work[i];
    *unclaimed = measure(chosen, count);
    for (size_t i = 0; i < join->work.count; i++)
        chosen[i] = &work[i];
    *all = measure(chosen, join->work.count);
    free(chosen);
    return 0;
}

void nvl_gpu_join_free(struct nvl_gpu_join *join)
{
    free(join->work.items);
    free(join->launches.items);
    free(join->claims.items);
    nvl_map_free(&join->by_id);
}
