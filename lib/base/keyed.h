/* keyed.h - the items of an array, found by a pair of integers. */
#ifndef NVL_KEYED_H
#define NVL_KEYED_H

#include "base/buffer.h"
#include "base/map.h"

/* Returns a pointer to the key's item, first appending a zeroed one if the key is new; NULL without
 * memory. `map` holds each key's index plus 1, so sorting the array ends its use. */
#define NVL_ARRAY_KEYED(array, map, a, b)                                                          \
    ((__typeof__((array).items))nvl_array_keyed(&(array).items, &(array).count, &(array).capacity, \
                                                sizeof(__typeof__(*(array).items)), map, a, b))

NVL_INLINE void *nvl_array_keyed(void *items, size_t *count, size_t *capacity, size_t size,
                                 struct nvl_map *map, uint64_t a, uint64_t b)
{
    uint64_t number = nvl_map_get(map, a, b);
    if (NVL_LIKELY(number)) {
        char *data;
        memcpy(&data, items, sizeof data);
        return data + (number - 1) * size;
    }
    void *item = nvl_array_extend(items, count, capacity, *count, size);
    if (!item || !nvl_map_put(map, a, b, *count))
        return item;
    --*count;
    return NULL;
}

#endif
