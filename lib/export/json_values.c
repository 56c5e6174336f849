#include "export/json_values.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

/* With printf, numbers would be most of the cost of an export. */
void nvl_put_decimal(struct nvl_buffer *out, uint64_t value, int decimals)
{
    char digits[24], *end = digits + sizeof digits, *at = end;
    for (int place = 0; value || place <= decimals; place++, value /= 10) {
        if (place && place == decimals)
            *--at = '.';
        *--at = (char)('0' + value % 10);
    }
    nvl_buffer_append(out, at, (size_t)(end - at));
}

static void put_value(struct nvl_buffer *out, const struct nvl_arg *arg)
{
    char color[8];
    switch (arg->type) {
    case NVL_ARG_UNSIGNED:
        if (arg->number <= NVL_EXACT_LIMIT)
            nvl_put_decimal(out, arg->number, 0);
        else
            nvl_buffer_printf(out, "\"%" PRIu64 "\"", arg->number);
        break;
    case NVL_ARG_SIGNED:
        if (arg->integer >= -NVL_EXACT_LIMIT && arg->integer <= NVL_EXACT_LIMIT)
            nvl_buffer_printf(out, "%" PRId64, arg->integer);
        else
            nvl_buffer_printf(out, "\"%" PRId64 "\"", arg->integer);
        break;
    case NVL_ARG_REAL:
        if (isfinite(arg->real))
            nvl_buffer_printf(out, "%.17g", arg->real);
        else
            nvl_text_json(out, isnan(arg->real) ? "NaN" : arg->real > 0 ? "Infinity" : "-Infinity");
        break;
    case NVL_ARG_TRUE:
        nvl_put(out, "true");
        break;
    case NVL_ARG_TEXT:
        nvl_text_json(out, arg->text);
        break;
    case NVL_ARG_COLOR:
        nvl_spell_color(color, arg->number);
        nvl_text_json(out, color);
        break;
    }
}

void nvl_put_members(struct nvl_buffer *out, const struct nvl_arg *args, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i)
            nvl_put(out, ",");
        nvl_text_json(out, args[i].name);
        nvl_put(out, ":");
        put_value(out, &args[i]);
    }
}
