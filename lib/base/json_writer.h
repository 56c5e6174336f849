/* json_writer.h - appends JSON to a buffer.
 *
 * `key` names a member of an object, and is NULL for any other value. The writer has no state: it
 * adds a comma unless the buffer is empty or ends in '{', '[', ':' or a newline. So a caller that
 * empties the buffer in the middle of a list starts each item with nvl_json_line().
 */
#ifndef NVL_JSON_WRITER_H
#define NVL_JSON_WRITER_H

#include "base/text.h"

/* Writes what precedes a value, for a caller that appends the value itself. */
NVL_INLINE void nvl_json_key(struct nvl_buffer *out, const char *key)
{
    uint8_t last = out->size ? out->data[out->size - 1] : '\n';
    if (last != '{' && last != '[' && last != ':' && last != '\n')
        nvl_put(out, ",");
    if (!key)
        return;
    if (__builtin_constant_p(strlen(key)) && !strpbrk(key, "\"\\")) {
        nvl_put(out, "\"");
        nvl_put(out, key);
        nvl_put(out, "\":");
    } else {
        nvl_text_json(out, key);
        nvl_put(out, ":");
    }
}

/* Puts the next item or member on a line of its own. */
NVL_INLINE void nvl_json_line(struct nvl_buffer *out, bool first)
{
    if (!first)
        nvl_put(out, ",");
    nvl_put(out, "\n");
}

NVL_INLINE void nvl_json_begin_object(struct nvl_buffer *out, const char *key)
{
    nvl_json_key(out, key);
    nvl_put(out, "{");
}

NVL_INLINE void nvl_json_begin_array(struct nvl_buffer *out, const char *key)
{
    nvl_json_key(out, key);
    nvl_put(out, "[");
}

/* Closes arrays and objects, as in "]}". Keeps a NUL after them that `size` does not count. */
NVL_INLINE void nvl_json_end(struct nvl_buffer *out, const char *brackets)
{
    nvl_put(out, brackets);
    if (nvl_buffer_reserve(out, 1))
        out->data[out->size] = 0;
}

NVL_INLINE void nvl_json_put_string(struct nvl_buffer *out, const char *key, const char *text)
{
    nvl_json_key(out, key);
    nvl_text_json(out, text);
}

NVL_INLINE void nvl_json_put_bool(struct nvl_buffer *out, const char *key, bool value)
{
    nvl_json_key(out, key);
    nvl_put(out, value ? "true" : "false");
}

NVL_INLINE void nvl_json_put_uint(struct nvl_buffer *out, const char *key, uint64_t value)
{
    nvl_json_key(out, key);
    nvl_put_decimal(out, value, 0);
}

NVL_INLINE void nvl_json_put_int(struct nvl_buffer *out, const char *key, int64_t value)
{
    nvl_json_key(out, key);
    nvl_put_integer(out, value);
}

/* As a string, since many readers round a number beyond 2^53. */
void nvl_json_put_int_string(struct nvl_buffer *out, const char *key, int64_t value);
void nvl_json_put_uint_string(struct nvl_buffer *out, const char *key, uint64_t value);

/* With all its digits. JSON has no NaN or infinity, so those become strings. */
void nvl_json_put_real(struct nvl_buffer *out, const char *key, double value);

void nvl_json_put_ints(struct nvl_buffer *out, const char *key, const int64_t *values,
                       size_t count);

/* An array of the integers listed. */
#define NVL_JSON_PUT_INTS(out, key, ...)                                                           \
    nvl_json_put_ints(out, key, (int64_t[]){__VA_ARGS__}, NVL_COUNT(((int64_t[]){__VA_ARGS__})))

#endif
