/* json_values.h - writing the timeline's numbers and arguments as JSON. */
#ifndef NVL_EXPORT_JSON_VALUES_H
#define NVL_EXPORT_JSON_VALUES_H

#include "export/timeline/timeline.h"

#include <string.h>

NVL_INLINE void nvl_put(struct nvl_buffer *out, const char *text)
{
    size_t size = strlen(text);
    if (size && nvl_buffer_reserve(out, size)) {
        memcpy(out->data + out->size, text, size);
        out->size += size;
    }
}

/* Writes value / 10^decimals, with all its decimals. */
void nvl_put_decimal(struct nvl_buffer *out, uint64_t value, int decimals);

/* The inside of an object. A number that JavaScript cannot hold exactly becomes a string. */
void nvl_put_members(struct nvl_buffer *out, const struct nvl_arg *args, size_t count);

#endif
