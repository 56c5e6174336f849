/* name_cache_by_content.h - from a caller's string to its id, through a cache that is private to
 * the process.
 *
 * The cache is keyed by content, since callers reuse buffers. A name of up to 23 bytes is its own
 * key, so a hit costs three word loads and one cache line. Entries are only ever added.
 * Lock-free and signal-safe; keeps errno.
 */
#ifndef NVL_RECORD_NAME_CACHE_BY_CONTENT_H
#define NVL_RECORD_NAME_CACHE_BY_CONTENT_H

#include "shm/names.h"

#define NVL_CACHE_BITS 14

struct nvl_key {
    uint64_t words[3];
};

struct nvl_cache_slot {
    /* The first word is stored last. Its release pairs with the acquire in nvl_cache_match(). */
    _Alignas(32) _Atomic uint64_t words[3];
    _Atomic uint32_t id;
    _Atomic uint32_t claimed;
};

/* Slot 0 stays empty, and so answers for "". */
extern struct nvl_cache_slot nvl_name_cache[1u << NVL_CACHE_BITS]
    __attribute__((visibility("hidden")));

/* Reads whole words, and so past the NUL, but never past the page. Sanitizers would object. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define NVL_WORD_READS 0
#elif defined(__has_feature)
#define NVL_WORD_READS !(__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define NVL_WORD_READS 1
#endif

#define NVL_SMALLEST_PAGE 4096u
#define NVL_BYTE_ONES UINT64_C(0x0101010101010101)

NVL_INLINE uint64_t nvl_word_at(const char *text)
{
    uint64_t word;
    __builtin_memcpy(&word, text, 8);
    return word;
}

NVL_INLINE size_t nvl_key_home(const struct nvl_key *key)
{
    return (key->words[0] * 0x9e3779b97f4a7c15 + key->words[1] * 0xd1b54a32d192ed03 +
            key->words[2] * 0x8cb92ba72f3d8dd7) >>
           (64 - NVL_CACHE_BITS);
}

/* Compares the first `count` words, which is enough if the last of them has the NUL. */
NVL_INLINE bool nvl_cache_match(struct nvl_cache_slot *slot, const struct nvl_key *key, int count)
{
    return atomic_load_explicit(&slot->words[0], memory_order_acquire) == key->words[0] &&
           (count < 2 ||
            atomic_load_explicit(&slot->words[1], memory_order_relaxed) == key->words[1]) &&
           (count < 3 ||
            atomic_load_explicit(&slot->words[2], memory_order_relaxed) == key->words[2]);
}

/* Takes word `i` of the text into the key. Returns whether it has the NUL. */
NVL_INLINE bool nvl_key_ends(struct nvl_key *key, const char *text, size_t i)
{
    uint64_t word = nvl_word_at(text + 8 * i);
    uint64_t zeros = (word - NVL_BYTE_ONES) & ~word & NVL_BYTE_ONES << 7;
    key->words[i] = zeros ? word & (zeros ^ (zeros - 1)) : word;
    return zeros;
}

NVL_INLINE bool nvl_cache_find(const struct nvl_key *key, int count, uint32_t *id)
{
    struct nvl_cache_slot *slot = &nvl_name_cache[nvl_key_home(key)];
    if (NVL_UNLIKELY(!nvl_cache_match(slot, key, count)))
        return false;
    *id = atomic_load_explicit(&slot->id, memory_order_relaxed);
    return true;
}

/* Sets *id if the name is short, not near the end of its page, and in its first place. */
NVL_INLINE bool nvl_lookup_quick(const char *text, uint32_t *id)
{
    struct nvl_key key = {0};
    if (!NVL_WORD_READS ||
        NVL_UNLIKELY((uintptr_t)text % NVL_SMALLEST_PAGE > NVL_SMALLEST_PAGE - sizeof key))
        return false;
    if (nvl_key_ends(&key, text, 0))
        return nvl_cache_find(&key, 1, id);
    if (nvl_key_ends(&key, text, 1))
        return nvl_cache_find(&key, 2, id);
    return nvl_key_ends(&key, text, 2) && nvl_cache_find(&key, 3, id);
}

/* The id of any name, interning it if it is new, or NVL_NO_NAME. */
uint32_t nvl_lookup(const struct nvl_arena *arena, const char *text, enum nvl_name_tier tier);

#endif
