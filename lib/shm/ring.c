#include "shm/ring.h"

#include "base/futex.h"

#include <string.h>
#include <sys/mman.h>

#define PATIENCE (2 * NVL_SECOND)
#define LONGEST_WAIT (10 * NVL_SECOND)
#define TRIM_PERIOD (450 * NVL_MILLISECOND)
#define SPARE_BLOCKS 16u /* free ones that always keep their memory */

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

/* Clears the lowest bit of a bitmap of blocks, and returns its number or -1. Lowest first keeps
 * the set of blocks in use small and warm. */
static int64_t take_lowest(const struct nvl_arena *arena, _Atomic uint64_t *bitmap)
{
    uint32_t used = nvl_blocks_used(arena);
    for (uint32_t first = 0; first < used; first += 64) {
        _Atomic uint64_t *word = &bitmap[first / 64];
        uint64_t bits = atomic_load_explicit(word, memory_order_relaxed);
        while (bits) {
            uint32_t block = first + (uint32_t)__builtin_ctzll(bits);
            if (block >= used)
                break;
            if (atomic_compare_exchange_weak(word, &bits, bits & (bits - 1)))
                return block;
        }
    }
    return -1;
}

int64_t nvl_block_take(const struct nvl_arena *arena)
{
    int64_t block = take_lowest(arena, arena->free_blocks);
    return block < 0 ? block : taken(arena, block);
}

int64_t nvl_block_grow(const struct nvl_arena *arena)
{
    int64_t block = take_lowest(arena, arena->unbacked);
    if (block < 0) {
        block =
            nvl_region_extend(&arena->block_region, arena->geometry.budget + nvl_rings_used(arena));
    } else if (!nvl_arena_reserve(nvl_block(arena, (uint32_t)block), NVL_BLOCK_BYTES)) {
        arena->unbacked[block / 64] |= UINT64_C(1) << block % 64;
        block = -1;
    }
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
        if (block < 0) /* nvl_blocks_trim() may have been holding the free ones */
            block = nvl_block_grow(arena);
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

/* Frees the pages that lie wholly within these blocks, in every process. */
static void discard(const struct nvl_arena *arena, uint32_t first, uint32_t end)
{
    size_t page = (size_t)getpagesize(), from = NVL_ROUND_UP(first * NVL_BLOCK_BYTES, page);
    size_t to = end * NVL_BLOCK_BYTES / page * page;
    char *start = (char *)arena->blocks + from;
    /* It refuses a mapping that is locked. */
    if (from < to && madvise(start, to - from, MADV_REMOVE) &&
        !munlock(arena->blocks, arena->block_region.limit * NVL_BLOCK_BYTES))
        madvise(start, to - from, MADV_REMOVE);
}

/* Takes blocks as a thread would, so that none is written while it loses its memory. Dying part
 * way leaks them, but never leaves one free without memory. Returns whether it got any. */
static bool trim_word(const struct nvl_arena *arena, uint32_t first, uint64_t wanted)
{
    uint64_t mine = atomic_fetch_and(&arena->free_blocks[first / 64], ~wanted) & wanted;
    for (uint32_t from = 0, to = 0; from < 64; from = ++to) {
        while (to < 64 && mine >> to & 1)
            to++;
        discard(arena, first + from, first + to);
    }
    arena->unbacked[first / 64] |= mine;
    return mine;
}

void nvl_blocks_trim(const struct nvl_arena *arena, int64_t now)
{
    struct nvl_arena_header *header = arena->header;
    if ((uint64_t)now - (uint64_t)header->trimmed < TRIM_PERIOD)
        return;
    /* The drainer frees a block within one period, so steady recording never needs more. */
    uint32_t count = header->taken, used = nvl_blocks_used(arena);
    uint64_t keep = SPARE_BLOCKS + 2 * (uint64_t)(count - header->taken_then);
    header->trimmed = now;
    header->taken_then = count;
    bool trimmed = false;
    for (uint32_t first = 0; first < used; first += 64) {
        uint64_t surplus = arena->free_blocks[first / 64];
        if (used - first < 64)
            surplus &= (UINT64_C(1) << (used - first)) - 1;
        for (; surplus && keep; keep--)
            surplus &= surplus - 1;
        trimmed |= surplus && trim_word(arena, first, surplus);
    }
    if (trimmed)
        nvl_futex_signal(&header->freed);
}

/* `state` is the offset of that field in an entry. */
static void *claim(const struct nvl_region *region, size_t state)
{
    for (uint32_t i = 0;; i++) {
        if (i >= nvl_region_used(region) && nvl_region_extend(region, region->limit) < 0)
            return NULL;
        if (i >= region->accessible)
            return NULL;
        char *entry = region->start + (size_t)i * region->entry_size;
        _Atomic uint32_t *word = (_Atomic uint32_t *)(entry + state);
        uint32_t expected = NVL_SLOT_FREE;
        if (*word == expected && atomic_compare_exchange_strong(word, &expected, NVL_SLOT_CLAIMED))
            return entry;
    }
}

struct nvl_process_slot *nvl_process_claim(const struct nvl_arena *arena)
{
    struct nvl_process_slot *slot =
        claim(&arena->process_region, offsetof(struct nvl_process_slot, state));
    if (slot) {
        size_t kept = offsetof(struct nvl_process_slot, ending);
        memset((char *)slot + kept, 0, sizeof *slot - kept);
        slot->checkpoints[0].generation = 1;
    }
    return slot;
}

struct nvl_ring *nvl_ring_claim(const struct nvl_arena *arena)
{
    return claim(&arena->ring_region, offsetof(struct nvl_ring, state));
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
