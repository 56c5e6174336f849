#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool nvl_buffer_grow(struct nvl_buffer *buffer, size_t more)
{
    size_t capacity = NVL_MAX(buffer->size + more, NVL_MAX(2 * buffer->capacity, 64));
    uint8_t *data = buffer->failed || more > SIZE_MAX / 4 ? NULL : realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void nvl_buffer_append(struct nvl_buffer *buffer, const void *data, size_t size)
{
    if (size && nvl_buffer_reserve(buffer, size)) {
        memcpy(buffer->data + buffer->size, data, size);
        buffer->size += size;
    }
}

void nvl_buffer_printf(struct nvl_buffer *buffer, const char *format, ...)
{
    size_t need = 64;
    while (nvl_buffer_reserve(buffer, need + 1)) {
        size_t room = buffer->capacity - buffer->size;
        va_list args;
        va_start(args, format);
        int length = vsnprintf((char *)buffer->data + buffer->size, room, format, args);
        va_end(args);
        if (length < 0) {
            buffer->failed = true;
            return;
        }
        need = (size_t)length;
        if (need < room) {
            buffer->size += need;
            return;
        }
    }
}

void nvl_buffer_free(struct nvl_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct nvl_buffer){0};
}

void *nvl_array_extend(void *items, size_t *count, size_t *capacity, size_t index, size_t size)
{
    char *data;
    memcpy(&data, items, sizeof data);
    if (index >= *capacity) {
        size_t wanted = NVL_MAX(index + 1, NVL_MAX(2 * *capacity, 4));
        data = reallocarray(data, wanted, size);
        if (!data)
            return NULL;
        memcpy(items, &data, sizeof data);
        *capacity = wanted;
    }
    memset(data + *count * size, 0, (index + 1 - *count) * size);
    *count = index + 1;
    return data + index * size;
}
