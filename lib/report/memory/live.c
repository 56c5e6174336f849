/* A block of order n has from 2^n to 2^(n+1) - 1 bytes. No two of one order begin in the same
 * 2^n bytes, and none reaches over more than three such cells, so a hash map can find them. */
#include "report/memory/live.h"

#include <errno.h>
#include <stdlib.h>

#define BY_START 64 /* in a key, where an order would be */

static unsigned order_of(const struct nvl_block *block)
{
    return 63 - (unsigned)__builtin_clzll(block->size | 1);
}

int nvl_live_add(struct nvl_live *live, const struct nvl_block *block)
{
    if (!live->spare && !NVL_ARRAY_PUSH(live->slots))
        return -ENOMEM;
    uint64_t number = live->spare ? live->spare : live->slots.count;
    live->spare = live->slots.items[number - 1].size;
    live->slots.items[number - 1] = *block;
    unsigned order = order_of(block);
    live->orders |= UINT64_C(1) << order;
    if (nvl_map_put(&live->places, block->address >> order, order, number))
        return -ENOMEM;
    return nvl_map_put(&live->places, block->address, BY_START, number);
}

void nvl_live_remove(struct nvl_live *live, uint64_t address)
{
    uint64_t number = nvl_map_get(&live->places, address, BY_START);
    if (!number)
        return;
    unsigned order = order_of(&live->slots.items[number - 1]);
    if (nvl_map_get(&live->places, address >> order, order) == number)
        nvl_map_remove(&live->places, address >> order, order);
    nvl_map_remove(&live->places, address, BY_START);
    live->slots.items[number - 1].size = live->spare;
    live->spare = number;
}

/* Blocks overlap after all where a free was lost, and then the younger is right. */
const struct nvl_block *nvl_live_find(const struct nvl_live *live, uint64_t address)
{
    const struct nvl_block *found = NULL;
    for (uint64_t orders = live->orders; orders; orders &= orders - 1) {
        unsigned order = (unsigned)__builtin_ctzll(orders);
        for (uint64_t back = 0; back < 3; back++) {
            uint64_t number = nvl_map_get(&live->places, (address >> order) - back, order);
            const struct nvl_block *block = number ? &live->slots.items[number - 1] : NULL;
            if (block && address - block->address < block->size &&
                (!found || block->born > found->born))
                found = block;
        }
    }
    return found;
}

void nvl_live_free(struct nvl_live *live)
{
    free(live->slots.items);
    nvl_map_free(&live->places);
    *live = (struct nvl_live){0};
}
