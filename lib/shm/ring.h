/* ring.h - getting slots and blocks out of the arena, and giving blocks back.
 *
 * Lock-free and signal-safe; may change errno. tests/model/ring.pml models the protocol.
 */
#ifndef NVL_SHM_RING_H
#define NVL_SHM_RING_H

#include "shm/arena.h"

static inline uint64_t *nvl_block(const struct nvl_arena *arena, uint32_t block)
{
    return arena->blocks + (size_t)block * NVL_BLOCK_WORDS;
}

/* Returns a free block, or -1. */
int64_t nvl_block_take(const struct nvl_arena *arena);

/* Gets memory for one more block and returns it, or -1 past the budget or with no room. */
int64_t nvl_block_grow(const struct nvl_arena *arena);

/* Waits for the drainer to free a block, and returns it. Returns -1 if the drainer makes no
 * progress for two seconds, or after ten in all; then at once, until it has made some. Calls
 * `meanwhile` before each short sleep. */
int64_t nvl_block_wait(const struct nvl_arena *arena, void (*meanwhile)(void));

/* Whether nvl_block_wait() would return at once. */
bool nvl_block_hopeless(const struct nvl_arena *arena);

/* Drainer, once the block's words are in the file. */
void nvl_block_free(const struct nvl_arena *arena, uint32_t block);

/* Drainer, on each pass. Twice a second, gives the system the memory of the free blocks that
 * recording at its recent pace does not need. */
void nvl_blocks_trim(const struct nvl_arena *arena, int64_t now);

/* Return a claimed slot, to be filled in and then made live, or NULL. */
struct nvl_process_slot *nvl_process_claim(const struct nvl_arena *arena);
struct nvl_ring *nvl_ring_claim(const struct nvl_arena *arena);

/* Makes a claimed ring live and empty, at the start of `block`. */
void nvl_ring_open(const struct nvl_arena *arena, struct nvl_ring *ring,
                   const struct nvl_process_slot *process, uint32_t block);

/* Makes the next event of every thread leave the fast path. */
void nvl_rings_shut(const struct nvl_arena *arena);

#endif
