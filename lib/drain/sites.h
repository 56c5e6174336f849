/* sites.h - a cache from a ring record's fixed words to its site in the current chunk.
 *
 * A zeroed one is empty. Only the entries in use are ever touched.
 */
#ifndef NVL_DRAIN_SITES_H
#define NVL_DRAIN_SITES_H

#include "base/compiler.h"
#include "shm/records.h"

#define NVL_SITE_BITS 13
#define NVL_SITE_SLOTS (1u << NVL_SITE_BITS)

/* A record's tag, which is not 0, and for a long one its next two words. */
struct nvl_site_key {
    uint32_t tag;
    uint64_t label, look;
};

struct nvl_site_cache {
    uint32_t count;
    uint16_t used[NVL_SITE_SLOTS / 2];
    struct nvl_known_site {
        uint32_t tag, site;
        uint64_t label, look;
    } slots[NVL_SITE_SLOTS];
};

/* The key's entry, or the free one, with a tag of 0, where it belongs. */
NVL_INLINE struct nvl_known_site *nvl_site_cache_find(struct nvl_site_cache *sites,
                                                      struct nvl_site_key key)
{
    uint64_t hash = (key.tag + key.label * 0xd1b54a32d192ed03 + key.look * 0x8cb92ba72f3d8dd7) *
                    0x9e3779b97f4a7c15;
    for (uint64_t i = hash >> (64 - NVL_SITE_BITS);; i = (i + 1) % NVL_SITE_SLOTS) {
        struct nvl_known_site *entry = &sites->slots[i];
        if (NVL_LIKELY(entry->tag == key.tag)
                ? NVL_TAG_FORM(key.tag) != NVL_FORM_LONG ||
                      (entry->label == key.label && entry->look == key.look)
                : !entry->tag)
            return entry;
    }
}

static inline void nvl_site_cache_clear(struct nvl_site_cache *sites)
{
    while (sites->count)
        sites->slots[sites->used[--sites->count]].tag = 0;
}

/* For a key that is not there. */
static inline void nvl_site_cache_add(struct nvl_site_cache *sites, struct nvl_site_key key,
                                      uint32_t site)
{
    if (sites->count == NVL_COUNT(sites->used))
        nvl_site_cache_clear(sites);
    struct nvl_known_site *entry = nvl_site_cache_find(sites, key);
    *entry = (struct nvl_known_site){key.tag, site, key.label, key.look};
    sites->used[sites->count++] = (uint16_t)(entry - sites->slots);
}

#endif
