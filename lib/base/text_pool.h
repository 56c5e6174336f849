/* text_pool.h - strings that together may be larger than memory. A zeroed one is empty. */
#ifndef NVL_BASE_TEXT_POOL_H
#define NVL_BASE_TEXT_POOL_H

#include "base/rows.h"

struct nvl_text_pool {
    NVL_ROWS(uint64_t) words;
};

/* Copies the text, and sets the place at which it is found. Returns 0 or a negative errno. */
static inline int nvl_text_pool_add(struct nvl_text_pool *pool, const char *text, uint64_t *place)
{
    int status = 0;
    *place = pool->words.count;
    for (size_t size = strlen(text), at = 0; at <= size && !status; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, text + at, NVL_MIN(size - at, sizeof word));
        status = NVL_ROWS_ADD(pool->words, word);
    }
    return status;
}

/* Valid until the next text is added. */
static inline const char *nvl_text_pool_at(const struct nvl_text_pool *pool, uint64_t place)
{
    return (const char *)NVL_ROW(pool->words, place);
}

#endif
