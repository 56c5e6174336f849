/* buffer.h - growable bytes and growable arrays. A zeroed one is empty. */
#ifndef NVL_BUFFER_H
#define NVL_BUFFER_H

#include "base/compiler.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* After a failed allocation `failed` stays set and appends do nothing: check once, at the end. */
struct nvl_buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

bool nvl_buffer_grow(struct nvl_buffer *buffer, size_t more);

/* Makes room for `more` bytes after data + size. */
static inline bool nvl_buffer_reserve(struct nvl_buffer *buffer, size_t more)
{
    return NVL_LIKELY(buffer->capacity - buffer->size >= more) || nvl_buffer_grow(buffer, more);
}

void nvl_buffer_append(struct nvl_buffer *buffer, const void *data, size_t size);

/* Appends text, and keeps a NUL after it that `size` does not count. */
void nvl_buffer_printf(struct nvl_buffer *buffer, const char *format, ...) NVL_PRINTF(2, 3);

/* LEB128. `out` needs room for 10 bytes; returns the end. */
static inline uint8_t *nvl_put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline void nvl_buffer_varint(struct nvl_buffer *buffer, uint64_t value)
{
    if (nvl_buffer_reserve(buffer, 10))
        buffer->size = (size_t)(nvl_put_varint(buffer->data + buffer->size, value) - buffer->data);
}

/* Empties the buffer and forgets a failure, keeping the memory. */
static inline void nvl_buffer_clear(struct nvl_buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

void nvl_buffer_free(struct nvl_buffer *buffer);

/* A typed array; free(array.items) releases it. Growing it moves the items. */
#define NVL_ARRAY(type)                                                                            \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Returns a pointer to item `index`, first adding zeroed items up to it; NULL without memory.
 * Evaluates its arguments more than once. */
#define NVL_ARRAY_AT(array, index)                                                                 \
    ((__typeof__((array).items))(NVL_LIKELY((size_t)(index) < (array).count)                       \
                                     ? &(array).items[index]                                       \
                                     : nvl_array_extend(&(array).items, &(array).count,            \
                                                        &(array).capacity, (index),                \
                                                        sizeof(__typeof__(*(array).items)))))

/* Appends a zeroed item and returns a pointer to it; NULL without memory. */
#define NVL_ARRAY_PUSH(array)                                                                      \
    ((__typeof__((array).items))nvl_array_extend(&(array).items, &(array).count,                   \
                                                 &(array).capacity, (array).count,                 \
                                                 sizeof(__typeof__(*(array).items))))

/* Appends a copy of an item, which is evaluated first. Gives 0 or -ENOMEM. */
#define NVL_ARRAY_ADD(array, ...)                                                                  \
    nvl_array_add(&(array).items, &(array).count, &(array).capacity,                               \
                  (__typeof__(*(array).items)[]){__VA_ARGS__}, sizeof(__typeof__(*(array).items)))

/* qsort(), which may not be given the NULL of an empty array. */
#define NVL_ARRAY_SORT(array, compare)                                                             \
    ((array).count                                                                                 \
         ? qsort((array).items, (array).count, sizeof(__typeof__(*(array).items)), compare)        \
         : (void)0)

void *nvl_array_extend(void *items, size_t *count, size_t *capacity, size_t index, size_t size);

NVL_INLINE int nvl_array_add(void *items, size_t *count, size_t *capacity, const void *item,
                             size_t size)
{
    void *place = nvl_array_extend(items, count, capacity, *count, size);
    if (place)
        memcpy(place, item, size);
    return place ? 0 : -ENOMEM;
}

/* For qsort(): the order of numbers, or of items that begin with one. */
static inline int nvl_order_int64(const void *left, const void *right)
{
    return NVL_ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

static inline int nvl_order_double(const void *left, const void *right)
{
    return NVL_ORDER(*(const double *)left, *(const double *)right);
}

#endif
