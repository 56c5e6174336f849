#include "record/ring.h"

#include "base/futex.h"

#include <string.h>

#define PATIENCE (2 * NVL_SECOND)
#define LONGEST_WAIT (10 * NVL_SECOND)

/* Counts a block as taken. A busy drainer polls, so the bell is for one that has gone to sleep. */
static int64_t taken(const struct nvl_arena *arena, int64_t block)
{
    struct nvl_arena_header *header = arena->header;
    uint32_t count = atomic_fetch_add(&header->taken, 1) + 1;
    if (header->asleep && (int32_t)(count - header->wake_at) >= 0 &&
        atomic_exchange(&header->asleep, 0))
        nvl_futex_signal(&header->bell);
    return block;
}

int64_t nvl_block_take(const struct nvl_arena *arena)
{
    /* Lowest first, which keeps the set of blocks in use small and warm. */
    uint32_t used = nvl_blocks_used(arena);
    for (uint32_t first = 0; first < used; first += 64) {
        _Atomic uint64_t *word = &arena->free_blocks[first / 64];
        uint64_t bits = atomic_load_explicit(word, memory_order_relaxed);
        while (bits) {
            uint32_t block = first + (uint32_t)__builtin_ctzll(bits);
            if (block >= used)
                break;
            if (atomic_compare_exchange_weak(word, &bits, bits & (bits - 1)))
                return taken(arena, block);
        }
    }
    return -1;
}

int64_t nvl_block_grow(const struct nvl_arena *arena)
{
    struct nvl_arena_header *header = arena->header;
    uint32_t limit = arena->geometry.budget + nvl_rings_used(arena);
    int64_t block = nvl_arena_extend(&header->blocks_used, limit, arena->blocks, NVL_BLOCK_BYTES);
    return block < 0 ? block : taken(arena, block);
}

bool nvl_block_hopeless(const struct nvl_arena *arena)
{
    return arena->header->gave_up == arena->header->freed + 1;
}

int64_t nvl_block_wait(const struct nvl_arena *arena, void (*meanwhile)(void))
{
    struct nvl_arena_header *header = arena->header;
    int64_t start = nvl_clock_now(), progress = start;
    for (uint32_t freed = header->freed;;) {
        int64_t block = nvl_block_take(arena), now = nvl_clock_now();
        if (block >= 0 || nvl_block_hopeless(arena) || header->closed || now - start > LONGEST_WAIT)
            return block;
        if (now - progress > PATIENCE) {
            header->gave_up = freed + 1;
            return -1;
        }
        meanwhile();
        if (!atomic_exchange(&header->urgent, 1)) {
            nvl_futex_signal(&header->bell);
            nvl_futex_signal(&header->vacancy);
        }
        nvl_futex_wait(&header->freed, freed, 50 * NVL_MILLISECOND);
        /* A job that was suspended and resumed has not been waiting for the drainer. */
        int64_t overslept = nvl_clock_now() - now - PATIENCE / 4;
        start += NVL_MAX(overslept, 0);
        progress += NVL_MAX(overslept, 0);
        if (header->freed != freed) {
            freed = header->freed;
            progress = nvl_clock_now();
        }
    }
}

void nvl_block_free(const struct nvl_arena *arena, uint32_t block)
{
    atomic_fetch_or_explicit(&arena->free_blocks[block / 64], UINT64_C(1) << block % 64,
                             memory_order_release);
}

static void *claim(_Atomic uint32_t *used, uint32_t limit, void *table, size_t size, size_t state)
{
    for (uint32_t i = 0;; i++) {
        if (i >= nvl_arena_used(used, limit) && nvl_arena_extend(used, limit, table, size) < 0)
            return NULL;
        if (i >= limit)
            return NULL;
        char *entry = (char *)table + i * size;
        _Atomic uint32_t *word = (_Atomic uint32_t *)(entry + state);
        uint32_t expected = NVL_SLOT_FREE;
        if (*word == expected && atomic_compare_exchange_strong(word, &expected, NVL_SLOT_CLAIMED))
            return entry;
    }
}

struct nvl_process_slot *nvl_process_claim(const struct nvl_arena *arena)
{
    struct nvl_process_slot *slot =
        claim(&arena->header->processes_used, NVL_MAX_PROCESSES, arena->processes, sizeof *slot,
              offsetof(struct nvl_process_slot, state));
    if (slot) {
        size_t kept = offsetof(struct nvl_process_slot, ending);
        memset((char *)slot + kept, 0, sizeof *slot - kept);
        slot->checkpoints[0].generation = 1;
    }
    return slot;
}

struct nvl_ring *nvl_ring_claim(const struct nvl_arena *arena)
{
    return claim(&arena->header->rings_used, arena->geometry.rings, arena->rings,
                 sizeof(struct nvl_ring), offsetof(struct nvl_ring, state));
}

void nvl_ring_open(const struct nvl_arena *arena, struct nvl_ring *ring,
                   const struct nvl_process_slot *process, uint32_t block)
{
    ring->base = (uintptr_t)arena->blocks;
    ring->head = (uintptr_t)nvl_block(arena, block);
    ring->open_epoch = NVL_NO_EPOCH;
    ring->process = (uint32_t)(process - arena->processes);
    ring->checkpoints[0].place = (struct nvl_ring_place){.tail = (uint64_t)block * NVL_BLOCK_WORDS};
    ring->checkpoints[0].generation = 1;
    ring->checkpoints[1].generation = 0;
    atomic_store_explicit(&ring->state, NVL_SLOT_LIVE, memory_order_release);
}

void nvl_rings_shut(const struct nvl_arena *arena)
{
    for (uint32_t i = nvl_rings_used(arena); i--;)
        arena->rings[i].open_epoch = NVL_NO_EPOCH;
}
