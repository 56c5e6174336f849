#include "base/map.h"

#include "base/hash.h"

#include <errno.h>
#include <stdlib.h>

static size_t home(const struct nvl_map *map, uint64_t a, uint64_t b)
{
    return nvl_hash_pair(nvl_hash_pair(a, b), 0) & (map->capacity - 1);
}

/* The key's slot, or the empty one where it belongs. */
static struct nvl_map_slot *probe(const struct nvl_map *map, uint64_t a, uint64_t b)
{
    for (size_t i = home(map, a, b);; i = (i + 1) & (map->capacity - 1)) {
        struct nvl_map_slot *slot = &map->slots[i];
        if (!slot->number || (slot->a == a && slot->b == b))
            return slot;
    }
}

struct nvl_map_slot *nvl_map_find(const struct nvl_map *map, uint64_t a, uint64_t b)
{
    struct nvl_map_slot *slot = map->count ? probe(map, a, b) : NULL;
    return slot && slot->number ? slot : NULL;
}

static int grow(struct nvl_map *map)
{
    struct nvl_map bigger = {.count = map->count, .capacity = map->slots ? 2 * map->capacity : 16};
    bigger.slots = calloc(bigger.capacity, sizeof *bigger.slots);
    if (!bigger.slots)
        return -ENOMEM;
    for (size_t i = 0; map->slots && i < map->capacity; i++)
        if (map->slots[i].number)
            *probe(&bigger, map->slots[i].a, map->slots[i].b) = map->slots[i];
    free(map->slots);
    *map = bigger;
    return 0;
}

int nvl_map_put(struct nvl_map *map, uint64_t a, uint64_t b, uint64_t number)
{
    if (4 * map->count >= 3 * map->capacity && grow(map))
        return -ENOMEM;
    struct nvl_map_slot *slot = probe(map, a, b);
    map->count += !slot->number;
    *slot = (struct nvl_map_slot){.a = a, .b = b, .number = number};
    return 0;
}

void nvl_map_remove(struct nvl_map *map, uint64_t a, uint64_t b)
{
    struct nvl_map_slot *slot = nvl_map_find(map, a, b);
    if (!slot)
        return;
    /* Pull later entries back into the hole, unless that would put one before its home. */
    size_t mask = map->capacity - 1, hole = (size_t)(slot - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].number; i = (i + 1) & mask) {
        if (((i - home(map, map->slots[i].a, map->slots[i].b)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].number = 0;
    map->count--;
}

void nvl_map_clear(struct nvl_map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void nvl_map_free(struct nvl_map *map)
{
    free(map->slots);
    *map = (struct nvl_map){0};
}
