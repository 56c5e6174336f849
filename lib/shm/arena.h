/* arena.h - making, mapping and removing the shared memory of a capture.
 *
 * Functions that return int give 0 or a descriptor, or a negative errno.
 */
#ifndef NVL_SHM_ARENA_H
#define NVL_SHM_ARENA_H

#include "shm/layout.h"

#include <nvtxlite/event.h>

#include <stdbool.h>
#include <stddef.h>

#define NVL_ARENA_PREFIX "nvtxlite-"
#define NVL_ARENA_FILE "/arena"

/* A table that grows. A process has no access to the part that is not in use, because mlockall()
 * would fill and pin it. So read its length through nvl_region_used(), which extends the access. */
struct nvl_region {
    _Atomic uint32_t *used; /* in the header */
    char *start;
    uint32_t entry_size;
    uint32_t limit;              /* entries that this process has mapped */
    _Atomic uint32_t accessible; /* and those that it may touch */
};

/* One process's view. It has its own copy of whatever bounds an index. */
struct nvl_arena {
    struct nvl_arena_header *header;
    _Atomic uint64_t *free_blocks; /* nvl_block_free() releases, nvl_block_take() acquires */
    _Atomic uint64_t *unbacked;    /* blocks whose memory nvl_blocks_trim() has given back */
    _Atomic uint32_t *domains;     /* name ids */
    struct nvl_process_slot *processes;
    struct nvl_ring *rings;
    char *names;
    uint64_t *blocks;
    struct nvl_region process_region, ring_region, name_region, block_region;
    struct nvl_geometry geometry;
    uint32_t block_limit;
    enum nvl_clock clock;
    bool commanded, lockable;
    bool segment; /* System V memory, not a mapping of the file */
    size_t size;  /* of the mapping, which under a memory limit may lack the last blocks */
    char folder[200];
};

/* Says that this process is the recorded program. Under `ulimit -v` it will then map only a small
 * share of an arena that was made under a higher limit. */
void nvl_arena_in_program(void);

/* The folders where arenas may live, best first; NULL after the last. */
const char *nvl_arena_root(unsigned index);

/* Makes an arena in a new private folder, in the first root that has room. The caller fills in
 * what the header says of the capture. Returns a descriptor for its locks; `error` then holds a
 * warning, or "". */
int nvl_arena_create(struct nvl_arena *arena, uint64_t capture, struct nvtxlite_error *error);

/* Maps the arena in `folder`, if it is the user's own and private. `capture` must match unless it
 * is 0. Returns a descriptor for its locks. */
int nvl_arena_open(struct nvl_arena *arena, const char *folder, uint64_t capture);

/* Maps another user's arena from a descriptor that they gave. No locks can be had on it. */
int nvl_arena_adopt(struct nvl_arena *arena, int fd, uint64_t capture);

/* Another descriptor, with locks of its own. Signal-safe. */
int nvl_arena_lock_file(const struct nvl_arena *arena);

/* The same for a drainer. Fails with -ENOMEM unless this process has mapped every block. */
int nvl_arena_reopen(const struct nvl_arena *arena);

void nvl_arena_unmap(struct nvl_arena *arena);

/* Deletes the folder. Mappings stay valid. */
void nvl_arena_remove(const char *folder);

/* Gives backing to part of a mapping, leaving its contents alone. Touching it unreserved would
 * be SIGBUS on a full file system. Signal-safe; may change errno. */
bool nvl_arena_reserve(void *start, size_t size);

/* Reserves the next entry of a table and counts it as used. Returns its index, or -1 at `limit`
 * or with no room. Signal-safe; may change errno. */
int64_t nvl_arena_extend(_Atomic uint32_t *used, uint32_t limit, void *table, size_t entry_size);

/* How much of a table has backing; never more than `limit`. The acquire pairs with the exchange
 * that counted the entry, in nvl_arena_extend() or names.c. */
static inline uint32_t nvl_arena_used(_Atomic uint32_t *used, uint32_t limit)
{
    uint32_t count = atomic_load_explicit(used, memory_order_acquire);
    return count < limit ? count : limit;
}

/* Makes at least `count` entries accessible, if it can. Signal-safe; keeps errno. */
bool nvl_region_access(const struct nvl_region *region, uint32_t count);

/* nvl_arena_extend() for such a table. */
int64_t nvl_region_extend(const struct nvl_region *region, uint32_t limit);

/* How many entries are in use and may be touched. Signal-safe; keeps errno. */
static inline uint32_t nvl_region_used(const struct nvl_region *region)
{
    uint32_t count = nvl_arena_used(region->used, region->limit), accessible = region->accessible;
    return NVL_LIKELY(count <= accessible) || nvl_region_access(region, count) ? count : accessible;
}

static inline uint32_t nvl_blocks_used(const struct nvl_arena *arena)
{
    return nvl_region_used(&arena->block_region);
}

static inline uint32_t nvl_domains_used(const struct nvl_arena *arena)
{
    return nvl_arena_used(&arena->header->domains_used, NVL_MAX_DOMAINS);
}

static inline uint32_t nvl_processes_used(const struct nvl_arena *arena)
{
    return nvl_region_used(&arena->process_region);
}

static inline uint32_t nvl_rings_used(const struct nvl_arena *arena)
{
    return nvl_region_used(&arena->ring_region);
}

#endif
