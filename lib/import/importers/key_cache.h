/* key_cache.h - remembers what was worked out for a JSON key. A zeroed cache is empty.
 *
 * A profile repeats a few dozen short keys millions of times, and a dictionary is too slow for
 * that.
 */
#ifndef NVL_IMPORT_IMPORTERS_KEY_CACHE_H
#define NVL_IMPORT_IMPORTERS_KEY_CACHE_H

#include "base/hash.h"

#include <endian.h>

struct nvl_key_cache {
    struct nvl_cached_key {
        uint64_t words[3];
        uint32_t size_and_tag, value;
    } slots[1024];
};

/* Returns the place of the key's value, which is 0 until the caller sets it. A key of more than 24
 * bytes is not remembered. Eight bytes must be readable at `key`, and `tag` is below 2^24. */
static inline uint32_t *nvl_key_cache_at(struct nvl_key_cache *cache, uint32_t tag, const char *key,
                                         size_t size)
{
    uint64_t first, middle = 0, last = 0;
    memcpy(&first, key, 8);
    if (size < 8) {
        first = le64toh(first) & ((UINT64_C(1) << 8 * size) - 1);
    } else {
        memcpy(&middle, key + size / 2 - 4, 8);
        memcpy(&last, key + size - 8, 8);
    }
    uint32_t size_and_tag = tag << 8 | (size > sizeof cache->slots->words ? 0xff : (uint32_t)size);
    struct nvl_cached_key *slot = &cache->slots[nvl_hash_pair(first + size_and_tag, last) % 1024];
    if (slot->words[0] != first || slot->words[1] != middle || slot->words[2] != last ||
        slot->size_and_tag != size_and_tag || size > sizeof slot->words)
        *slot = (struct nvl_cached_key){{first, middle, last}, size_and_tag};
    return &slot->value;
}

#endif
