/* process_table.c - the processes and rings that the drainer follows, from first sight to their
 * end. */
#include "drain/checkpoint.h"
#include "drain/state.h"
#include "shm/ring.h"

#include <stdlib.h>

#define MAX_PIDFDS 256

static struct nvl_member *admit(struct nvl_drainer *drainer, uint32_t index)
{
    const struct nvl_arena *arena = drainer->arena;
    struct nvl_process_slot *slot = &arena->processes[index];
    struct nvl_member **entry = NVL_ARRAY_AT(drainer->members, index);
    if (!entry || *entry)
        return entry ? *entry : NULL;
    struct nvl_member *member = *entry = calloc(1, sizeof *member);
    if (!member)
        return NULL;
    drainer->transcoder.encoder.job = arena->header->job;
    int64_t now = nvl_clock_now(), start = slot->start;
    start = start < 0 || start > now ? 0 : start;
    uint64_t known = index && drainer->external ? nvl_external_events_identify(drainer, slot) : 0;
    if (known)
        slot->id = known;
    memcpy(member->name, slot->name, sizeof member->name - 1);
    member->process = (struct nvtxlite_process){.id = slot->id,
                                                .pid = slot->pid,
                                                .parent = slot->parent,
                                                .rank = slot->rank,
                                                .ranks = slot->ranks,
                                                .start = start,
                                                .wall_offset = drainer->wall_offset,
                                                .name = member->name,
                                                .host = drainer->host,
                                                .clock = nvl_clock_name(arena->clock)};
    member->lane = (struct nvl_lane){.process = &member->process, .floor = start};
    member->current = NVL_CHECKPOINT_CURRENT(slot->checkpoints, drainer->generation);
    member->told = slot->checkpoints[member->current].told;
    nvl_liveness_begin(&member->watch, slot,
                       index && drainer->own_table && drainer->pidfds < MAX_PIDFDS);
    drainer->pidfds += member->watch.pidfd >= 0;
    member->watch.seen = NVL_MAX(start, NVL_MIN(drainer->last_sign, now));
    return member;
}

static struct nvl_ring_source *follow(struct nvl_drainer *drainer, struct nvl_ring *ring)
{
    const struct nvl_arena *arena = drainer->arena;
    uint32_t process = ring->process;
    /* Its slot is filled in, though the thread that claimed it may not yet have made it live. */
    if (!process || process >= nvl_processes_used(arena)) {
        drainer->transcoder.damaged = true;
        return NULL;
    }
    struct nvl_member *member = admit(drainer, process);
    struct nvl_ring_source *source = member ? calloc(1, sizeof *source) : NULL;
    if (!source)
        return NULL;
    source->member = member;
    source->current = NVL_CHECKPOINT_CURRENT(ring->checkpoints, drainer->generation);
    source->reader.process = &member->process;
    source->reader.place = ring->checkpoints[source->current].place;
    source->reader.head = source->reader.place.tail;
    nvl_ring_reader_begin(&drainer->transcoder, &source->reader);
    return source;
}

static void admit_all(struct nvl_drainer *drainer)
{
    const struct nvl_arena *arena = drainer->arena;
    uint32_t processes = nvl_processes_used(arena);
    admit(drainer, 0);
    for (uint32_t i = 1; i < processes; i++)
        if (arena->processes[i].state == NVL_SLOT_LIVE)
            admit(drainer, i);
}

void nvl_process_table_update(struct nvl_drainer *drainer)
{
    const struct nvl_arena *arena = drainer->arena;
    admit_all(drainer);
    uint32_t rings = nvl_rings_used(arena);
    for (uint32_t i = 0; i < rings; i++) {
        struct nvl_ring *ring = &arena->rings[i];
        struct nvl_ring_source **source = NVL_ARRAY_AT(drainer->sources, i);
        if (source && !*source &&
            atomic_load_explicit(&ring->state, memory_order_acquire) == NVL_SLOT_LIVE)
            *source = follow(drainer, ring);
        if (!source || !*source)
            continue;
        uint64_t head = (atomic_load_explicit(&ring->head, memory_order_acquire) - ring->base) / 8;
        if (head / NVL_BLOCK_WORDS < nvl_blocks_used(arena))
            (*source)->reader.head = head;
        else
            drainer->transcoder.damaged = true;
    }
}

void nvl_process_table_check(struct nvl_drainer *drainer, bool last)
{
    admit_all(drainer);
    drainer->pidfds = 0;
    for (size_t i = 1; i < drainer->members.count; i++) {
        struct nvl_member *member = drainer->members.items[i];
        if (!member)
            continue;
        struct nvl_process_slot *slot = &drainer->arena->processes[i];
        bool locked = nvl_locked(drainer->locks.fd, NVL_LOCK_LIFE + slot->ticket, 1);
        if (locked || nvl_drainer_intact(drainer))
            nvl_liveness_check(&member->watch, drainer->arena, slot, locked, last);
        drainer->pidfds += member->watch.pidfd >= 0;
    }
}

void nvl_process_table_checkpoint(struct nvl_drainer *drainer)
{
    const struct nvl_arena *arena = drainer->arena;
    for (size_t i = 0; i < drainer->sources.count; i++) {
        struct nvl_ring_source *source = drainer->sources.items[i];
        if (!source || !source->moved)
            continue;
        source->moved = false;
        source->current ^= 1;
        arena->rings[i].checkpoints[source->current].place = source->reader.place;
        arena->rings[i].checkpoints[source->current].generation = drainer->generation + 1;
    }
    for (size_t i = 0; i < drainer->members.count; i++) {
        struct nvl_member *member = drainer->members.items[i];
        if (!member || !member->moved)
            continue;
        member->moved = false;
        member->current ^= 1;
        arena->processes[i].checkpoints[member->current].told = member->told;
        arena->processes[i].checkpoints[member->current].generation = drainer->generation + 1;
    }
}

void nvl_process_table_retire(struct nvl_drainer *drainer, bool all)
{
    const struct nvl_arena *arena = drainer->arena;
    /* In this order, dying part way can leak a block but never frees one twice. */
    for (size_t i = 0; i < drainer->sources.count; i++) {
        struct nvl_ring_source *source = drainer->sources.items[i];
        if (!source || !(all || source->member->finished))
            continue;
        uint64_t block = source->reader.place.tail / NVL_BLOCK_WORDS;
        if (!all)
            arena->rings[i].state = NVL_SLOT_FREE;
        if (!all && block < arena->block_limit)
            nvl_block_free(arena, (uint32_t)block);
        nvl_encoder_release(&drainer->transcoder.encoder, &source->reader.lane);
        free(source);
        drainer->sources.items[i] = NULL;
    }
    for (size_t i = 0; i < drainer->members.count; i++) {
        struct nvl_member *member = drainer->members.items[i];
        if (!member || !(all || member->finished))
            continue;
        if (!all)
            arena->processes[i].state = NVL_SLOT_FREE;
        nvl_liveness_end(&member->watch);
        nvl_encoder_release(&drainer->transcoder.encoder, &member->lane);
        free(member);
        drainer->members.items[i] = NULL;
    }
    drainer->finished = 0;
}
