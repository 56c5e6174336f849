/* Threads arrive interleaved in no order, and one may release what another acquired, so the events
 * are sorted by object and time before they are paired. */
#include "model/wait.h"

#include "base/keyed.h"

#include <errno.h>
#include <stdlib.h>

/* An event in the sorter, whose key has its process, object and time. */
struct sync_event {
    uint32_t thread, label, creation;
    uint16_t kind, named;
};

/* What one thread is doing with the current object. */
struct user {
    uint32_t thread;
    uint32_t wait, hold; /* those that are open, or 0; the hold is the innermost */
    int64_t holding_since;
};

struct pairing {
    struct nvl_waits *waits;
    struct nvtxlite_trace *trace;
    struct nvl_sorter *events;

    /* Of the current object, which is the last row. */
    bool named;
    NVL_ARRAY(struct user) users;
    struct nvl_map user_numbers;
    size_t holders;
    uint32_t last_holder; /* the last thread to stop holding it */
    int64_t released;     /* when that was */
};

static int collect(void *context, const struct nvtxlite_event *event)
{
    struct pairing *pairing = context;
    struct sync_event record = {event->thread->index, event->label, 0, event->kind, !!*event->name};
    /* An event adds up to two rows. */
    if (nvl_sorter_count(pairing->events) == UINT32_MAX / 2)
        return -EOVERFLOW;
    if (event->kind == NVTXLITE_SYNC_CREATE) {
        struct nvl_sync_creation creation = {*event, *event->fields};
        creation.event.fields = NULL;
        record.creation = (uint32_t)pairing->waits->creations.count;
        int status = NVL_ROWS_ADD(pairing->waits->creations, creation);
        if (status)
            return status;
    }
    struct nvl_sort_key key = {
        {event->thread->process->index, event->fields->range.id, NVL_SORT_TIME(event->start)}};
    return nvl_sorter_add(pairing->events, key, &record);
}

/* Adds an open row, and sets *id to it. A hold goes inside the one that *id was. */
static int begin(struct pairing *pairing, const struct user *user, enum nvtxlite_kind kind,
                 int64_t time, uint32_t *id)
{
    struct nvl_waits *waits = pairing->waits;
    int64_t last = nvtxlite_trace_thread(pairing->trace, user->thread)->process->last;
    uint32_t outer = kind == NVTXLITE_SYNC_ACQUIRED ? *id : 0;
    *id = (uint32_t)waits->all.count;
    return NVL_ROWS_ADD(waits->all, {time, NVL_MAX(time, last), user->thread,
                                     (uint32_t)waits->objects.count - 1, NVL_NO_THREAD,
                                     NVL_NO_THREAD, outer, kind, NVTXLITE_RANGE_OPEN});
}

static struct nvl_wait *close_row(struct pairing *pairing, uint32_t id, uint32_t thread,
                                  int64_t time)
{
    struct nvl_wait *row = NVL_ROW(pairing->waits->all, id);
    row->end = time;
    row->end_thread = thread;
    row->state = NVTXLITE_RANGE_CLOSED;
    return row;
}

/* Returns NULL if no thread holds the object. */
static struct user *longest_holder(const struct pairing *pairing)
{
    struct user *longest = NULL;
    for (size_t i = 0; pairing->holders && i < pairing->users.count; i++) {
        struct user *user = &pairing->users.items[i];
        if (user->hold && (!longest || user->holding_since < longest->holding_since))
            longest = user;
    }
    return longest;
}

static int begin_wait(struct pairing *pairing, struct user *user, int64_t time)
{
    if (user->wait)
        close_row(pairing, user->wait, NVL_NO_THREAD, time)->state = NVTXLITE_RANGE_LOST;
    return begin(pairing, user, NVTXLITE_SYNC_ACQUIRE, time, &user->wait);
}

static int end_wait(struct pairing *pairing, struct user *user, bool acquired, int64_t time)
{
    bool implied = !user->wait;
    int status = implied ? begin_wait(pairing, user, time) : 0;
    if (status)
        return status;
    struct nvl_wait *wait = close_row(pairing, user->wait, user->thread, time);
    user->wait = 0;
    wait->implied = implied;
    if (wait->start < time && !user->hold) {
        const struct user *holder = longest_holder(pairing);
        if (holder || pairing->released > wait->start)
            wait->holder = holder ? holder->thread : pairing->last_holder;
    }
    if (!acquired) {
        wait->kind = NVTXLITE_SYNC_FAILED;
        return 0;
    }
    if (!user->hold) {
        user->holding_since = time;
        pairing->holders++;
    }
    return begin(pairing, user, NVTXLITE_SYNC_ACQUIRED, time, &user->hold);
}

static void release(struct pairing *pairing, struct user *user, int64_t time)
{
    struct user *holder = user->hold ? user : longest_holder(pairing);
    if (!holder)
        return;
    holder->hold = close_row(pairing, holder->hold, user->thread, time)->outer;
    if (holder->hold)
        return;
    pairing->holders--;
    pairing->last_holder = holder->thread;
    pairing->released = time;
}

static struct nvl_sync_object *current_object(const struct pairing *pairing)
{
    return NVL_ROW(pairing->waits->objects, pairing->waits->objects.count - 1);
}

static int pair(struct pairing *pairing, const struct sync_event *event, int64_t time)
{
    struct nvl_sync_object *object = current_object(pairing);
    struct user *user = NVL_ARRAY_KEYED(pairing->users, &pairing->user_numbers, event->thread, 0);
    if (!user)
        return -ENOMEM;
    user->thread = event->thread;
    if (event->named && !pairing->named)
        object->label = event->label;
    pairing->named |= event->named;
    object->destroyed = event->kind == NVTXLITE_SYNC_DESTROY;
    switch (event->kind) {
    case NVTXLITE_SYNC_ACQUIRE:
        return begin_wait(pairing, user, time);
    case NVTXLITE_SYNC_FAILED:
    case NVTXLITE_SYNC_ACQUIRED:
        return end_wait(pairing, user, event->kind == NVTXLITE_SYNC_ACQUIRED, time);
    case NVTXLITE_SYNC_RELEASE:
        release(pairing, user, time);
        return 0;
    default:
        return 0;
    }
}

/* After an object's last event. */
static void leave_object(struct pairing *pairing)
{
    const struct user *holder = current_object(pairing)->destroyed ? NULL : longest_holder(pairing);
    for (size_t i = 0; holder && i < pairing->users.count; i++)
        if (pairing->users.items[i].wait)
            NVL_ROW(pairing->waits->all, pairing->users.items[i].wait)->holder = holder->thread;
    pairing->named = false;
    pairing->users.count = pairing->holders = 0;
    pairing->released = INT64_MIN;
    nvl_map_free(&pairing->user_numbers);
}

static int pair_all(struct pairing *pairing)
{
    struct nvl_sort_key key, previous = {{UINT64_MAX}};
    struct sync_event event;
    int status = 0;
    while (!status && (status = nvl_sorter_next(pairing->events, &key, &event)) > 0) {
        status = 0;
        if (event.creation || key.word[0] != previous.word[0] || key.word[1] != previous.word[1]) {
            leave_object(pairing);
            status =
                NVL_ROWS_ADD(pairing->waits->objects, {key.word[1], event.label, event.creation});
        }
        previous = key;
        if (!status)
            status = pair(pairing, &event, (int64_t)NVL_SORT_TIME(key.word[2]));
    }
    if (!status)
        leave_object(pairing);
    return status;
}

int nvl_waits_load(struct nvl_waits *waits, struct nvtxlite_trace *trace)
{
    struct pairing pairing = {waits, trace,
                              nvl_sorter_new(sizeof(struct sync_event), NVL_ROWS_BUDGET)};
    struct nvtxlite_visitor visitor = {&pairing, .event = collect, .kinds = NVL_SYNC_KINDS};
    int status = pairing.events ? NVL_ROWS_ADD(waits->all, {0}) : -ENOMEM;
    if (!status)
        status = NVL_ROWS_ADD(waits->objects, {0});
    if (!status)
        status = NVL_ROWS_ADD(waits->creations, {.event.name = ""});
    if (!status)
        status = nvtxlite_trace_scan(trace, &visitor);
    if (!status)
        status = pair_all(&pairing);
    nvl_sorter_free(pairing.events);
    free(pairing.users.items);
    nvl_map_free(&pairing.user_numbers);
    return status;
}

void nvl_waits_free(struct nvl_waits *waits)
{
    NVL_ROWS_FREE(waits->all);
    NVL_ROWS_FREE(waits->objects);
    NVL_ROWS_FREE(waits->creations);
}
