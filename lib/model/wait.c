#include "model/wait.h"

#include "base/keyed.h"
#include "stats/distribution.h"

#include <errno.h>
#include <stdlib.h>

struct nvl_sync_step {
    uint64_t id, order;
    int64_t time;
    uint32_t process, thread, label;
    uint8_t kind;
    bool named;
};

/* What one thread is doing with the present object. */
struct nvl_sync_user {
    int64_t waiting_since, holding_since, depth;
    uint32_t thread;
    bool waiting;
};

int nvl_sync_collect(void *context, const struct nvtxlite_event *event)
{
    struct nvl_sync *sync = context;
    struct nvl_sync_step *step = NVL_ARRAY_PUSH(sync->steps);
    if (!step)
        return -ENOMEM;
    *step = (struct nvl_sync_step){
        event->fields->range.id, sync->steps.count, event->start, event->thread->process->index,
        event->thread->index,    event->label,      event->kind,  *event->name != 0};
    return 0;
}

static int by_object(const void *left, const void *right)
{
    const struct nvl_sync_step *a = left, *b = right;
    if (a->process != b->process)
        return NVL_ORDER(a->process, b->process);
    if (a->id != b->id)
        return NVL_ORDER(a->id, b->id);
    if (a->time != b->time)
        return NVL_ORDER(a->time, b->time);
    return NVL_ORDER(a->order, b->order);
}

static bool is_kept(struct nvl_sync *sync, uint32_t label, int64_t start, int64_t end)
{
    struct nvtxlite_event span = {NVTXLITE_SYNC_ACQUIRE, .start = start, .end = end};
    if (sync->filter)
        nvtxlite_trace_label(sync->filter->trace, label, &span.domain, &span.name);
    return !sync->filter || nvl_filter_keeps(sync->filter, &span);
}

static int end_wait(struct nvl_sync *sync, struct nvl_sync_row *row, struct nvl_sync_user *user,
                    const struct nvl_sync_step *step)
{
    int64_t since = user->waiting ? user->waiting_since : step->time, wait = step->time - since;
    bool clashed = wait && !user->depth && (sync->holders || sync->released > since);
    user->waiting = false;
    if (step->kind == NVTXLITE_SYNC_ACQUIRED && !user->depth++) {
        user->holding_since = step->time;
        sync->holders++;
    }
    if (!is_kept(sync, row->label, since, step->time))
        return 0;
    row->waited = nvl_add_capped(row->waited, wait);
    row->longest_wait = NVL_MAX(row->longest_wait, wait);
    row->failed += step->kind == NVTXLITE_SYNC_FAILED;
    row->acquired += step->kind == NVTXLITE_SYNC_ACQUIRED;
    if (!clashed || !sync->lists_clashes)
        return 0;
    return NVL_ARRAY_ADD(sync->clashes,
                         (struct nvl_contended_wait){since, step->time, step->thread, row->label});
}

/* A thread that holds nothing releases on behalf of the one that has held longest. */
static void release(struct nvl_sync *sync, struct nvl_sync_row *row, struct nvl_sync_user *user,
                    int64_t time)
{
    bool own = user->depth;
    for (size_t i = 0; !own && i < sync->users.count; i++) {
        struct nvl_sync_user *other = &sync->users.items[i];
        if (other->depth && (!user->depth || other->holding_since < user->holding_since))
            user = other;
    }
    if (!user->depth || --user->depth)
        return;
    sync->holders--;
    sync->released = time;
    if (is_kept(sync, row->label, user->holding_since, time))
        row->held = nvl_add_capped(row->held, time - user->holding_since);
}

static int take_step(struct nvl_sync *sync, const struct nvl_sync_step *step, uint32_t label)
{
    struct nvl_sync_row *row = NVL_ARRAY_KEYED(sync->rows, &sync->row_numbers, label, 0);
    struct nvl_sync_user *user = NVL_ARRAY_KEYED(sync->users, &sync->user_numbers, step->thread, 0);
    if (!row || !user)
        return -ENOMEM;
    row->label = label;
    user->thread = step->thread;
    if (step->kind == NVTXLITE_SYNC_ACQUIRE) {
        user->waiting = true;
        user->waiting_since = step->time;
    } else if (step->kind == NVTXLITE_SYNC_RELEASE) {
        release(sync, row, user, step->time);
    } else if (step->kind == NVTXLITE_SYNC_FAILED || step->kind == NVTXLITE_SYNC_ACQUIRED) {
        return end_wait(sync, row, user, step);
    }
    return 0;
}

/* After an object's last step. */
static int leave_object(struct nvl_sync *sync, uint32_t label, bool destroyed)
{
    const struct nvl_sync_user *users = sync->users.items, *oldest = NULL;
    for (size_t i = 0; i < sync->users.count; i++) {
        sync->unreleased += users[i].depth > 0;
        if (users[i].depth && (!oldest || users[i].holding_since < oldest->holding_since))
            oldest = &users[i];
    }
    int status = 0;
    for (size_t i = 0; i < sync->users.count && !status; i++) {
        const struct nvl_sync_user *user = &users[i];
        struct nvl_unfinished_sync rest = {user->holding_since, user->thread, label, NVL_NO_THREAD};
        if (user->depth && !destroyed)
            status = NVL_ARRAY_ADD(sync->rests, rest);
        rest.since = user->waiting_since;
        rest.holder = oldest && !destroyed ? oldest->thread : NVL_NO_THREAD;
        rest.waiting = true;
        if (user->waiting && !status)
            status = NVL_ARRAY_ADD(sync->rests, rest);
    }
    sync->users.count = sync->holders = 0;
    sync->released = INT64_MIN;
    nvl_map_free(&sync->user_numbers);
    return status;
}

int nvl_sync_pair(struct nvl_sync *sync)
{
    NVL_ARRAY_SORT(sync->steps, by_object);
    uint32_t label = 0;
    bool fresh = true;
    sync->released = INT64_MIN;
    for (size_t i = 0; i < sync->steps.count; i++) {
        const struct nvl_sync_step *step = &sync->steps.items[i], *next = step + 1;
        if (fresh || step->named) {
            bool folds = sync->filter && sync->filter->query.fold;
            int64_t shown = folds ? nvl_filter_fold(sync->filter, step->label) : step->label;
            if (shown < 0)
                return -ENOMEM;
            label = (uint32_t)shown;
        }
        fresh = i + 1 == sync->steps.count || next->process != step->process ||
                next->id != step->id || next->kind == NVTXLITE_SYNC_CREATE;
        if (take_step(sync, step, label) ||
            (fresh && leave_object(sync, label, step->kind == NVTXLITE_SYNC_DESTROY)))
            return -ENOMEM;
    }
    return 0;
}

void nvl_sync_free(struct nvl_sync *sync)
{
    free(sync->steps.items);
    free(sync->rows.items);
    free(sync->clashes.items);
    free(sync->rests.items);
    free(sync->users.items);
    nvl_map_free(&sync->row_numbers);
    nvl_map_free(&sync->user_numbers);
}
