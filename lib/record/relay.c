#include "record/relay.h"

#include "base/buffer.h"
#include "base/dict.h"
#include "base/hash.h"
#include "base/map.h"

#include <pthread.h>
#include <stdatomic.h>

#define SLOTS ((size_t)2 * NVL_RELAY_NAMES)

struct open_range {
    struct nvl_relayed relayed;
    uint32_t level;
};

struct stack {
    NVL_ARRAY(struct open_range) ranges;
};

struct thread {
    NVL_ARRAY(struct stack) by_domain;
};

static const struct nvl_recorder_api *host;
static const char *source;
static void *(*make)(const char *domain, const char *name);
static int64_t (*now)(void);

/* Slots are read without the lock: the release of `name` pairs with the acquire in find(). */
static struct slot {
    _Atomic(const char *) name;
    uint32_t domain;
    void *handle;
} slots[SLOTS];
static _Atomic(void *) others;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct nvl_dict texts;
static size_t used;
static struct nvl_map started; /* id -> struct nvl_relayed */

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

void nvl_relay_init(const struct nvl_recorder_api *recorder, const char *name,
                    void *(*maker)(const char *domain, const char *name), int64_t (*clock)(void))
{
    host = recorder;
    source = name;
    make = maker;
    now = clock;
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* Thread-local, since a leak checker does not look where the recorder keeps its pointer. */
void *nvl_relay_thread_start(void)
{
    static _Thread_local struct thread thread;
    nvl_relay_thread_stop(&thread); /* a forked child has the parent's */
    return &thread;
}

void nvl_relay_thread_stop(void *state)
{
    struct thread *thread = state;
    for (size_t i = 0; i < thread->by_domain.count; i++)
        free(thread->by_domain.items[i].ranges.items);
    free(thread->by_domain.items);
    *thread = (struct thread){0};
}

/* Returns whether *found is the name's slot, and not the free one where it belongs. */
static bool find(const struct nvl_observed *event, struct slot **found)
{
    for (uint64_t i = nvl_hash_bytes(event->name, strlen(event->name), event->domain_number);;
         i++) {
        struct slot *slot = *found = &slots[i % SLOTS];
        const char *name = atomic_load_explicit(&slot->name, memory_order_acquire);
        if (!name || (slot->domain == event->domain_number && !strcmp(name, event->name)))
            return name;
    }
}

static void *add(const struct nvl_observed *event)
{
    struct slot *slot;
    if (find(event, &slot))
        return slot->handle;
    if (used == NVL_RELAY_NAMES) {
        host->note(source, NVTXLITE_WARNING,
                   "the program has more than %d names, so later ones are passed on as "
                   "'" NVL_RELAY_OTHERS "'; leave some out with --exclude",
                   NVL_RELAY_NAMES);
        if (!others)
            others = make("", NVL_RELAY_OTHERS);
        return others;
    }
    const char *name = nvl_dict_intern(&texts, event->name);
    if (!name)
        return NULL;
    used++;
    slot->domain = event->domain_number;
    slot->handle = make(event->domain, name);
    atomic_store_explicit(&slot->name, name, memory_order_release);
    return slot->handle;
}

static struct nvl_relayed begin(const struct nvl_observed *event)
{
    struct slot *slot;
    void *shared = others; /* once that exists, no name is added */
    void *handle = find(event, &slot) ? slot->handle : shared;
    if (!handle) {
        take_lock();
        handle = add(event);
        drop_lock();
    }
    return (struct nvl_relayed){handle, now ? now() : 0};
}

static struct nvl_relayed push_or_pop(struct thread *thread, const struct nvl_observed *event)
{
    struct stack *stack = NVL_ARRAY_AT(thread->by_domain, event->domain_number);
    struct open_range *range = NULL;
    if (stack && event->kind == NVTXLITE_PUSH) {
        range = NVL_ARRAY_PUSH(stack->ranges);
        if (range)
            *range = (struct open_range){begin(event), event->level};
    } else if (stack && stack->ranges.count &&
               stack->ranges.items[stack->ranges.count - 1].level == event->level) {
        range = &stack->ranges.items[--stack->ranges.count];
    }
    return range ? range->relayed : (struct nvl_relayed){0};
}

static struct nvl_relayed start(const struct nvl_observed *event)
{
    struct nvl_relayed relayed = begin(event), *kept = malloc(sizeof *kept);
    if (!kept)
        return (struct nvl_relayed){0};
    *kept = relayed;
    take_lock();
    int status = nvl_map_put(&started, event->id, 0, (uintptr_t)kept);
    drop_lock();
    if (status)
        free(kept);
    return status ? (struct nvl_relayed){0} : relayed;
}

static struct nvl_relayed end(const struct nvl_observed *event)
{
    take_lock();
    struct nvl_relayed *kept = nvl_map_pointer(&started, event->id, 0);
    if (kept)
        nvl_map_remove(&started, event->id, 0);
    drop_lock();
    struct nvl_relayed relayed = kept ? *kept : (struct nvl_relayed){0};
    free(kept);
    return relayed;
}

struct nvl_relayed nvl_relay(void *state, const struct nvl_observed *event)
{
    switch (event->kind) {
    case NVTXLITE_MARK:
        return begin(event);
    case NVTXLITE_START:
        return start(event);
    case NVTXLITE_END:
        return end(event);
    default:
        return push_or_pop(state, event);
    }
}
