#include "base/dict.h"

#include "base/hash.h"

#include <errno.h>
#include <stdlib.h>

struct nvl_dict_slab {
    struct nvl_dict_slab *older;
    size_t used, size;
    char data[];
};

static uint64_t *probe(const struct nvl_dict *dict, uint32_t hash, uint32_t tag, const void *data,
                       size_t size)
{
    for (size_t i = hash;; i++) {
        uint64_t *slot = &dict->slots[i & (dict->capacity - 1)];
        if (!*slot)
            return slot;
        if (*slot >> 32 != hash)
            continue;
        const struct nvl_dict_entry *entry = dict->entries.items[(uint32_t)*slot - 1];
        if (entry->size == size && entry->tag == tag && !memcmp(entry->text, data, size))
            return slot;
    }
}

static int grow(struct nvl_dict *dict)
{
    size_t capacity = dict->slots ? 2 * dict->capacity : 32;
    uint64_t *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return -ENOMEM;
    for (size_t i = 0; dict->slots && i < dict->capacity; i++) {
        if (!dict->slots[i])
            continue;
        size_t to = dict->slots[i] >> 32;
        while (slots[to & (capacity - 1)])
            to++;
        slots[to & (capacity - 1)] = dict->slots[i];
    }
    free(dict->slots);
    dict->slots = slots;
    dict->capacity = capacity;
    return 0;
}

static struct nvl_dict_entry *allocate(struct nvl_dict *dict, size_t size)
{
    size_t need = NVL_ROUND_UP(sizeof(struct nvl_dict_entry) + size + 1, 8);
    struct nvl_dict_slab *slab = dict->slab;
    if (!slab || slab->size - slab->used < need) {
        size_t room = need + NVL_MIN(1024 + dict->bytes, (size_t)1 << 20);
        slab = malloc(sizeof *slab + room);
        if (!slab)
            return NULL;
        *slab = (struct nvl_dict_slab){.older = dict->slab, .size = room};
        dict->slab = slab;
    }
    slab->used += need;
    return (struct nvl_dict_entry *)(slab->data + slab->used - need);
}

int64_t nvl_dict_add(struct nvl_dict *dict, uint32_t tag, const void *data, size_t size)
{
    if (size > INT32_MAX || dict->entries.count >= INT32_MAX ||
        (4 * dict->entries.count >= 3 * dict->capacity && grow(dict)))
        return -ENOMEM;
    uint32_t hash = (uint32_t)nvl_hash_bytes(data, size, (uint64_t)tag << 32);
    uint64_t *slot = probe(dict, hash, tag, data, size);
    if (!*slot) {
        struct nvl_dict_entry *entry = allocate(dict, size);
        struct nvl_dict_entry **place = entry ? NVL_ARRAY_PUSH(dict->entries) : NULL;
        if (!place)
            return -ENOMEM;
        entry->size = (uint32_t)size;
        entry->tag = tag;
        memcpy(entry->text, data, size);
        entry->text[size] = '\0';
        *place = entry;
        *slot = (uint64_t)hash << 32 | dict->entries.count;
        dict->bytes += size;
    }
    return (int64_t)(uint32_t)*slot - 1;
}

int64_t nvl_dict_find(const struct nvl_dict *dict, uint32_t tag, const void *data, size_t size)
{
    if (!dict->slots)
        return -1;
    uint32_t hash = (uint32_t)nvl_hash_bytes(data, size, (uint64_t)tag << 32);
    return (int64_t)(uint32_t)*probe(dict, hash, tag, data, size) - 1;
}

const char *nvl_dict_intern(struct nvl_dict *dict, const char *text)
{
    int64_t number = nvl_dict_add(dict, 0, text, strlen(text));
    return number < 0 ? NULL : nvl_dict_text(dict, (size_t)number);
}

void nvl_dict_free(struct nvl_dict *dict)
{
    while (dict->slab) {
        struct nvl_dict_slab *older = dict->slab->older;
        free(dict->slab);
        dict->slab = older;
    }
    free(dict->entries.items);
    free(dict->slots);
    *dict = (struct nvl_dict){0};
}
