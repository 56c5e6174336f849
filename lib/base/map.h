/* map.h - hash map from a pair of integers to an integer or pointer. A zeroed one is empty. */
#ifndef NVL_MAP_H
#define NVL_MAP_H

#include <stddef.h>
#include <stdint.h>

/* To visit a map, walk slots[0..capacity) and skip those whose number is 0. */
struct nvl_map_slot {
    uint64_t a, b;
    union {
        uint64_t number; /* never 0 in a slot that is in use */
        void *pointer;
    };
};

struct nvl_map {
    struct nvl_map_slot *slots;
    size_t count, capacity;
};

/* Returns the key's slot, valid until the map next changes, or NULL. */
struct nvl_map_slot *nvl_map_find(const struct nvl_map *map, uint64_t a, uint64_t b);

/* Returns the key's number, or 0. */
static inline uint64_t nvl_map_get(const struct nvl_map *map, uint64_t a, uint64_t b)
{
    const struct nvl_map_slot *slot = nvl_map_find(map, a, b);
    return slot ? slot->number : 0;
}

/* Returns the key's pointer, or NULL. */
static inline void *nvl_map_pointer(const struct nvl_map *map, uint64_t a, uint64_t b)
{
    const struct nvl_map_slot *slot = nvl_map_find(map, a, b);
    return slot ? slot->pointer : NULL;
}

/* Adds or replaces; `number` must not be 0. Returns 0 or -ENOMEM. */
int nvl_map_put(struct nvl_map *map, uint64_t a, uint64_t b, uint64_t number);

void nvl_map_remove(struct nvl_map *map, uint64_t a, uint64_t b);
void nvl_map_clear(struct nvl_map *map);
void nvl_map_free(struct nvl_map *map);

#endif
