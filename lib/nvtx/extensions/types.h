/* types.h - NVTX's predefined types, and the program's schemas and enumerations.
 *
 * A schema can hold only types that were registered before it, so none holds itself.
 */
#ifndef NVL_TYPES_H
#define NVL_TYPES_H

#include "nvtx/extensions/functions.h"

#include <string.h>

#define NVL_MAX_ENTRIES 256 /* of one schema */

/* A size or offset that depends on the data, or cannot be known. */
#define NVL_VARIES SIZE_MAX

enum nvl_type_form {
    /* Integers, then other numbers */
    NVL_TYPE_UNSIGNED = 1,
    NVL_TYPE_SIGNED,
    NVL_TYPE_ENUM,
    NVL_TYPE_CATEGORY,
    NVL_TYPE_COLOR,
    NVL_TYPE_REAL,
    NVL_TYPE_BFLOAT,
    NVL_TYPE_ADDRESS,
    NVL_TYPE_WIDE, /* 128 bits */
    NVL_TYPE_HANDLE,
    NVL_TYPE_SCOPE,
    /* Elements of a sequence that makes one value */
    NVL_TYPE_TEXT,
    NVL_TYPE_BYTES,
    NVL_TYPE_STRUCT,
    NVL_TYPE_UNION,
};

/* What NVTX's semantics say of a counter. Zero where they say nothing. */
struct nvl_meaning {
    uint64_t scope, clock;
    const char *unit;
    double scale;
    bool normalized;
};

struct nvl_entry {
    const struct nvl_type *type; /* NULL if it cannot be decoded */
    uint64_t flags, detail;
    enum nvl_abi_shape shape;
    size_t offset, size, align; /* in the schema, so of the pointer if there is one */
    const char *name;
    struct nvl_meaning meaning;
};

struct nvl_type {
    enum nvl_type_form form;
    size_t size, align;
    unsigned depth, count;
    const struct nvl_entry *entries;
    const char *members; /* lines of layout, for the entries or the enumerators */
};

/* A predefined or registered type, or NULL. Signal-safe. */
const struct nvl_type *nvl_type_of(uint32_t domain, uint64_t id);

/* Fills *entry as if a schema held only `size` bytes of that type, called "payload". */
void nvl_entry_of_payload(struct nvl_entry *entry, const struct nvl_type *type, size_t size);

/* Writes the entry's lines of layout, with a NUL. Returns their length, or 0 if they do not fit.
 * Signal-safe. */
size_t nvl_entry_layout(const struct nvl_entry *entry, char *out, size_t room);

/* Replaces what the list speaks of. Not signal-safe. */
void nvl_meaning_read(struct nvl_meaning *meaning, const struct nvl_abi_semantics *list);

/* A lasting copy of text: in the name table if there is room, else allocated, else NULL. */
const char *nvl_keep_text(const char *text);

/* For a type of at most 8 bytes. A signed one is extended. */
static inline uint64_t nvl_read_integer(const struct nvl_type *type, const void *data)
{
    uint64_t bits;
    uint32_t word;
    uint16_t half;
    if (type->size == 8)
        memcpy(&bits, data, 8);
    else if (type->size == 4)
        bits = *(uint32_t *)memcpy(&word, data, 4);
    else if (type->size == 2)
        bits = *(uint16_t *)memcpy(&half, data, 2);
    else
        bits = *(const uint8_t *)data;
    unsigned spare = type->form == NVL_TYPE_SIGNED ? 64 - 8 * (unsigned)type->size : 0;
    return (uint64_t)((int64_t)(bits << spare) >> spare);
}

double nvl_read_real(const struct nvl_type *type, const void *data);

#endif
