/* external_sort.h - a stable sort of more records than fit in memory.
 *
 * Add every record, then take them back in the order of their keys. Records are packed, so that
 * words which are zero cost nothing; what exceeds the budget goes to an unnamed file in $TMPDIR.
 */
#ifndef NVL_BASE_EXTERNAL_SORT_H
#define NVL_BASE_EXTERNAL_SORT_H

#include <stddef.h>
#include <stdint.h>

#define NVL_SORT_MAX_RECORD 512

/* Compared word by word. */
struct nvl_sort_key {
    uint64_t word[3];
};

static inline int nvl_sort_key_order(const struct nvl_sort_key *a, const struct nvl_sort_key *b)
{
    for (size_t i = 0; i < sizeof a->word / sizeof *a->word; i++)
        if (a->word[i] != b->word[i])
            return a->word[i] < b->word[i] ? -1 : 1;
    return 0;
}

/* A time as a word of a key. The same flip of the sign bit gives it back. */
#define NVL_SORT_TIME(time) ((uint64_t)(time) ^ UINT64_C(1) << 63)

struct nvl_sorter;

/* `record_size` is a multiple of 8, up to NVL_SORT_MAX_RECORD. Returns NULL without memory. */
struct nvl_sorter *nvl_sorter_new(size_t record_size, size_t budget);

/* Only before the first nvl_sorter_next(). Returns 0 or a negative errno. */
int nvl_sorter_add(struct nvl_sorter *sorter, struct nvl_sort_key key, const void *record);

/* Returns 1 with the next record and its key, 0 after the last, or a negative errno. */
int nvl_sorter_next(struct nvl_sorter *sorter, struct nvl_sort_key *key, void *record);

/* How many records have been added. */
uint64_t nvl_sorter_count(const struct nvl_sorter *sorter);

/* Accepts NULL. */
void nvl_sorter_free(struct nvl_sorter *sorter);

#endif
