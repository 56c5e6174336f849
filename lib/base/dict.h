/* dict.h - numbers distinct byte strings 0, 1, 2... A zeroed one is empty.
 *
 * A key is a tag and bytes; pass tag 0 when the bytes alone matter. Copies never move, end in a
 * NUL and are aligned to 8 bytes.
 */
#ifndef NVL_DICT_H
#define NVL_DICT_H

#include "base/buffer.h"

struct nvl_dict_entry {
    uint32_t size, tag;
    char text[];
};

struct nvl_dict {
    NVL_ARRAY(struct nvl_dict_entry *) entries;
    uint64_t *slots; /* 32 bits of hash, then number + 1 */
    size_t capacity;
    struct nvl_dict_slab *slab;
    size_t bytes; /* of all keys */
};

/* Returns the key's number, adding it if it is new, or -ENOMEM. */
int64_t nvl_dict_add(struct nvl_dict *dict, uint32_t tag, const void *data, size_t size);

/* Returns the key's number, or -1. */
int64_t nvl_dict_find(const struct nvl_dict *dict, uint32_t tag, const void *data, size_t size);

/* Returns the dictionary's own copy of a string, or NULL without memory. */
const char *nvl_dict_intern(struct nvl_dict *dict, const char *text);

static inline size_t nvl_dict_count(const struct nvl_dict *dict)
{
    return dict->entries.count;
}

static inline const char *nvl_dict_text(const struct nvl_dict *dict, size_t number)
{
    return dict->entries.items[number]->text;
}

/* Empties the dictionary, which may then be used again. */
void nvl_dict_free(struct nvl_dict *dict);

#endif
