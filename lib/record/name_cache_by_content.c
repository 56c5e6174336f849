#include "record/name_cache_by_content.h"

#include "base/hash.h"

#define PROBES 4

struct nvl_cache_slot nvl_name_cache[1u << NVL_CACHE_BITS] NVL_SPARSE;

static struct nvl_cache_slot *probe(const struct nvl_key *key, size_t step)
{
    size_t index = (nvl_key_home(key) + step) % NVL_COUNT(nvl_name_cache);
    return &nvl_name_cache[index ? index : 1];
}

static void remember(const struct nvl_key *key, uint32_t id)
{
    for (size_t step = 0; step < PROBES; step++) {
        struct nvl_cache_slot *slot = probe(key, step);
        if (slot->claimed || atomic_exchange(&slot->claimed, 1))
            continue;
        atomic_store_explicit(&slot->id, id, memory_order_relaxed);
        atomic_store_explicit(&slot->words[2], key->words[2], memory_order_relaxed);
        atomic_store_explicit(&slot->words[1], key->words[1], memory_order_relaxed);
        atomic_store_explicit(&slot->words[0], key->words[0], memory_order_release);
        return;
    }
}

uint32_t nvl_lookup(const struct nvl_arena *arena, const char *text, enum nvl_name_tier tier)
{
    size_t size = strnlen(text, NVL_MAX_NAME + 1);
    if (!size || size > NVL_MAX_NAME)
        return size ? NVL_NO_NAME : 0;
    /* A long name's key is its hash, and has no NUL. */
    struct nvl_key key = {0};
    bool exact = size < sizeof key;
    if (exact)
        memcpy(&key, text, size);
    else
        key = (struct nvl_key){
            {nvl_hash_bytes(text, size, 0) | NVL_BYTE_ONES, UINT64_MAX, UINT64_MAX}};

    for (size_t step = 0; step < PROBES; step++) {
        struct nvl_cache_slot *slot = probe(&key, step);
        if (!nvl_cache_match(slot, &key, 3))
            continue;
        uint32_t id = atomic_load_explicit(&slot->id, memory_order_relaxed);
        if (exact || !strcmp(nvl_name_at(arena, id)->text, text))
            return id;
    }
    uint32_t id = nvl_name_intern(arena, text, size, tier);
    if (id != NVL_NO_NAME)
        remember(&key, id);
    return id;
}
