#include "record/ring_reserve.h"

#include "base/threads.h"
#include "record/drain_service.h"
#include "record/hooks.h"
#include "record/notes.h"
#include "record/session.h"
#include "shm/names.h"
#include "shm/ring.h"
#include "trace/note_texts.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

#define STALL_WORDS (NVL_EVENT_WORDS + 2)

static void publish(struct nvl_thread *thread, uint64_t *end)
{
    thread->hot.cursor = end;
    atomic_store_explicit(&thread->hot.ring->head, (uintptr_t)end, memory_order_release);
}

/* Returns false if recording is stopped. Pairs with stop_recording() in control.c. */
static bool open_epoch(struct nvl_thread *thread)
{
    _Atomic uint32_t *open = &thread->hot.ring->open_epoch;
    if (NVL_LIKELY(*open == thread->hot.epoch))
        return true;
    nvl_service_check(false); /* a drainer that leaves shuts the rings */
    *open = thread->hot.epoch;
    if (!nvl_session.arena.header->control.stopped)
        return true;
    *open = NVL_NO_EPOCH;
    return false;
}

void nvl_ring_publish(struct nvl_thread *thread, uint64_t *end)
{
    publish(thread, end);
    bool fast = nvl_session.arena.clock == NVL_CLOCK_COUNTER && !nvl_hooks_annotating() &&
                !thread->gap && !thread->parked && thread->announced && open_epoch(thread);
    nvl_set_limit(&thread->hot, fast ? thread->hot.block_end - NVL_RESERVE_WORDS : NULL);
}

uint64_t *nvl_ring_stamp(struct nvl_thread *thread, uint64_t ticks)
{
    uint64_t *at = thread->hot.cursor;
    if (NVL_LIKELY(ticks >> 32 == thread->hot.epoch))
        return at;
    thread->hot.epoch = (uint32_t)(ticks >> 32);
    at[0] = nvl_long_tag(NVL_RECORD_EPOCH, NVL_EPOCH_WORDS, 0, 0);
    at[1] = ticks;
    nvl_service_check(false); /* so that even a slow thread notices a missing drainer */
    return at + NVL_EPOCH_WORDS;
}

static void find_a_drainer(void)
{
    nvl_service_check(true);
}

/* Returns a block or -1. If getting it took a system call, says why in *stall. */
static int64_t obtain_block(const char **stall, int64_t *since)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    int64_t block = nvl_block_take(arena);
    if (block >= 0 || nvl_block_hopeless(arena))
        return block;
    *since = nvl_clock_now();
    *stall = "ring grew";
    block = nvl_block_grow(arena);
    if (block >= 0)
        return block;
    *stall = "waited for the drainer";
    block = nvl_block_wait(arena, find_a_drainer);
    if (block < 0 && !arena->header->closed)
        nvl_warn_once(NVL_WARNING_FULL, "events are being dropped: " NVL_FULL_CAUSE);
    return block;
}

static void enter_block(struct nvl_thread *thread, int64_t block)
{
    uint64_t *start = nvl_block(&nvl_session.arena, (uint32_t)block);
    thread->hot.block_end = start + NVL_BLOCK_WORDS;
    publish(thread, start);
}

static bool open_ring(struct nvl_thread *thread, enum nvl_drop *cause)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    const struct nvl_process_slot *process = nvl_session_process();
    struct nvl_ring *ring = process ? nvl_ring_claim(arena) : NULL;
    if (!ring) {
        *cause = NVL_DROP_NO_RING;
        nvl_warn_once(NVL_WARNING_NO_RING, "events are being dropped: " NVL_NO_RING_CAUSE);
        return false;
    }
    const char *stall;
    int64_t since, block = obtain_block(&stall, &since);
    if (block < 0) {
        ring->state = NVL_SLOT_FREE;
        return false;
    }
    nvl_ring_open(arena, ring, process, (uint32_t)block);
    thread->hot.ring = ring;
    enter_block(thread, block);
    nvl_service_check(false);
    return true;
}

static void record_stall(struct nvl_thread *thread, const char *why, int64_t since)
{
    uint32_t name = nvl_name_intern(&nvl_session.arena, why, strlen(why), NVL_TIER_NOTE);
    uint64_t *at = thread->hot.cursor;
    at[0] = nvl_long_tag(NVTXLITE_STALL, STALL_WORDS, 0, 0);
    at[1] = nvl_label_word(0, name == NVL_NO_NAME ? 0 : name, 0);
    at[2] = 0;
    at[3] = (uint64_t)since;
    at[4] = (uint64_t)nvl_clock_now();
    publish(thread, at + STALL_WORDS);
}

static bool has_room(const struct nvl_thread *thread, unsigned words, unsigned kept)
{
    return thread->hot.block_end - thread->hot.cursor >= words + NVL_EPOCH_WORDS + kept;
}

static bool room_for(struct nvl_thread *thread, unsigned words)
{
    if (has_room(thread, words, NVL_RESERVE_WORDS))
        return true;
    const char *stall = NULL;
    int64_t since = 0, block = obtain_block(&stall, &since);
    if (block < 0)
        return false;
    *thread->hot.cursor = (uint64_t)block << 32 | nvl_long_tag(NVL_RECORD_NEXT, 1, 0, 0);
#ifdef __SANITIZE_THREAD__
    /* The block goes to its next writer through a drainer that may be in another process, where
     * the sanitizer cannot follow. Whoever takes a block acquires this. */
    atomic_fetch_add(&nvl_session.arena.header->taken, 0);
#endif
    enter_block(thread, block);
    if (stall && thread->announced)
        record_stall(thread, stall, since);
    nvl_service_check(false);
    return true;
}

static bool announce(struct nvl_thread *thread)
{
    static _Atomic uint64_t serials;
    if (!room_for(thread, NVL_THREAD_WORDS))
        return false;
    uint64_t *at = thread->hot.cursor;
    at[0] = nvl_long_tag(NVL_RECORD_THREAD, NVL_THREAD_WORDS, 0, 0);
    at[1] = nvl_clock_ticks(nvl_session.arena.clock);
    at[2] = ++serials;
    at[3] = (uint64_t)nvl_tid();
    at[4] = at[5] = 0;
    prctl(PR_GET_NAME, at + 4);
    thread->hot.epoch = (uint32_t)(at[1] >> 32);
    publish(thread, at + NVL_THREAD_WORDS);
    thread->announced = true;
    return true;
}

static bool close_gap(struct nvl_thread *thread)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    uint32_t domains = nvl_domains_used(arena);
    for (uint32_t domain = 0; domain < domains; domain++) {
        struct nvl_owed *owed = &thread->owed[domain];
        if (!owed->pops && !owed->pushes)
            continue;
        if (!room_for(thread, NVL_GAP_WORDS))
            return false;
        uint64_t ticks = nvl_clock_ticks(arena->clock), *at = nvl_ring_stamp(thread, ticks);
        at[0] = ticks << 32 | nvl_long_tag(NVL_RECORD_GAP, NVL_GAP_WORDS, 0, 0);
        at[1] = domain;
        at[2] = (uint64_t)owed->pushes << 32 | owed->pops;
        publish(thread, at + NVL_GAP_WORDS);
        *owed = (struct nvl_owed){0};
    }
    thread->gap = false;
    return true;
}

bool nvl_ring_reserve(struct nvl_thread *thread, unsigned words, bool closing, enum nvl_drop *cause)
{
    if (NVL_LIKELY(thread->announced && !thread->gap && has_room(thread, words, NVL_RESERVE_WORDS)))
        return true;
    int saved = errno;
    *cause = NVL_DROP_FULL;
    nvl_set_limit(&thread->hot, NULL);
    bool made = (thread->hot.ring || open_ring(thread, cause)) &&
                (thread->announced || announce(thread)) && (!thread->gap || close_gap(thread)) &&
                room_for(thread, words);
    errno = saved;
    /* One word always stays free, for the NEXT record. */
    return made || (closing && thread->announced && has_room(thread, words, 1));
}
