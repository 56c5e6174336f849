#include "export/json_values.h"

void nvl_put_members(struct nvl_buffer *out, const struct nvl_arg *args, size_t count)
{
    char color[8];
    for (const struct nvl_arg *arg = args; arg < args + count; arg++) {
        switch (arg->type) {
        case NVL_ARG_UNSIGNED:
            if (arg->number <= NVL_EXACT_LIMIT)
                nvl_json_put_uint(out, arg->name, arg->number);
            else
                nvl_json_put_uint_string(out, arg->name, arg->number);
            break;
        case NVL_ARG_SIGNED:
            if (arg->integer >= -NVL_EXACT_LIMIT && arg->integer <= NVL_EXACT_LIMIT)
                nvl_json_put_int(out, arg->name, arg->integer);
            else
                nvl_json_put_int_string(out, arg->name, arg->integer);
            break;
        case NVL_ARG_REAL:
            nvl_json_put_real(out, arg->name, arg->real);
            break;
        case NVL_ARG_TRUE:
            nvl_json_put_bool(out, arg->name, true);
            break;
        case NVL_ARG_TEXT:
            nvl_json_put_string(out, arg->name, arg->text);
            break;
        case NVL_ARG_COLOR:
            nvl_spell_color(color, arg->number);
            nvl_json_put_string(out, arg->name, color);
            break;
        }
    }
}
