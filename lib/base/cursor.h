/* cursor.h - bounds-checked reading of bytes. Past the end it gives zeros and sets `bad`. */
#ifndef NVL_BASE_CURSOR_H
#define NVL_BASE_CURSOR_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct nvl_cursor {
    const uint8_t *at, *end;
    bool bad;
};

static inline struct nvl_cursor nvl_cursor_over(const uint8_t *data, size_t size)
{
    return (struct nvl_cursor){.at = data, .end = size ? data + size : data};
}

static inline bool nvl_cursor_more(const struct nvl_cursor *cursor)
{
    return cursor->at != cursor->end && !cursor->bad;
}

NVL_INLINE uint8_t nvl_cursor_byte(struct nvl_cursor *cursor)
{
    if (NVL_LIKELY(cursor->at != cursor->end))
        return *cursor->at++;
    cursor->bad = true;
    return 0;
}

NVL_INLINE uint64_t nvl_cursor_varint(struct nvl_cursor *cursor)
{
    uint64_t byte = nvl_cursor_byte(cursor), value = byte & 0x7f;
    for (unsigned shift = 7; NVL_UNLIKELY(byte >= 0x80); shift += 7) {
        byte = nvl_cursor_byte(cursor);
        value |= (byte & 0x7f) << (shift & 63);
    }
    return value;
}

/* Returns the next `size` bytes, or NULL. */
static inline const uint8_t *nvl_cursor_take(struct nvl_cursor *cursor, uint64_t size)
{
    if (!cursor->at || size > (uint64_t)(cursor->end - cursor->at)) {
        cursor->bad = true;
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* Returns the next text that ends in a NUL, or "". */
static inline const char *nvl_cursor_text(struct nvl_cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    size_t size = text ? strnlen(text, (size_t)(cursor->end - cursor->at)) : 0;
    return nvl_cursor_take(cursor, size + 1) ? text : "";
}

#endif
