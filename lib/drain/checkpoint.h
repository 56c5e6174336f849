/* checkpoint.h - reading and writing the pairs of checkpoints that shm/layout.h describes.
 *
 * Only the holder of the drain lock uses these, or the maker of an arena.
 */
#ifndef NVL_CHECKPOINT_H
#define NVL_CHECKPOINT_H

#include "base/hash.h"
#include "shm/layout.h"

#include <stdbool.h>

/* Which of a pair is current. One that a dead drainer never committed is struck out. */
static inline unsigned nvl_checkpoint_current(_Atomic uint64_t *first, _Atomic uint64_t *second,
                                              uint64_t generation)
{
    if (*first > generation)
        *first = 0;
    if (*second > generation)
        *second = 0;
    return *second > *first;
}

#define NVL_CHECKPOINT_CURRENT(pair, now)                                                          \
    nvl_checkpoint_current(&(pair)[0].generation, &(pair)[1].generation, now)

static inline uint64_t nvl_file_checkpoint_check(const struct nvl_file_checkpoint *state,
                                                 uint64_t generation)
{
    return nvl_hash_bytes(state, offsetof(struct nvl_file_checkpoint, check), generation);
}

static inline void nvl_file_checkpoint_store(struct nvl_arena_header *header, uint64_t generation,
                                             struct nvl_file_checkpoint state)
{
    state.check = nvl_file_checkpoint_check(&state, generation);
    header->file[generation & 1] = state;
}

/* Returns false if it has been overwritten. */
static inline bool nvl_file_checkpoint_load(const struct nvl_arena_header *header,
                                            uint64_t generation, struct nvl_file_checkpoint *state)
{
    *state = header->file[generation & 1];
    return state->check == nvl_file_checkpoint_check(state, generation);
}

#endif
