#include "base/json_writer.h"

#include <inttypes.h>
#include <math.h>

void nvl_json_put_int_string(struct nvl_buffer *out, const char *key, int64_t value)
{
    nvl_json_key(out, key);
    nvl_buffer_printf(out, "\"%" PRId64 "\"", value);
}

void nvl_json_put_uint_string(struct nvl_buffer *out, const char *key, uint64_t value)
{
    nvl_json_key(out, key);
    nvl_buffer_printf(out, "\"%" PRIu64 "\"", value);
}

void nvl_json_put_real(struct nvl_buffer *out, const char *key, double value)
{
    nvl_json_key(out, key);
    if (isfinite(value))
        nvl_buffer_printf(out, "%.17g", value);
    else
        nvl_text_json(out, isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

void nvl_json_put_ints(struct nvl_buffer *out, const char *key, const int64_t *values, size_t count)
{
    nvl_json_begin_array(out, key);
    for (size_t i = 0; i < count; i++)
        nvl_json_put_int(out, NULL, values[i]);
    nvl_json_end(out, "]");
}
