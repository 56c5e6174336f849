#include "base/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

const char *nvl_field_text(const struct nvtxlite_field *field, char room[NVL_NUMBER_ROOM])
{
    if (field->type == NVTXLITE_FIELD_TEXT)
        return field->text;
    if (field->type == NVTXLITE_FIELD_UNSIGNED)
        snprintf(room, NVL_NUMBER_ROOM, "%" PRIu64, field->number);
    else if (field->type == NVTXLITE_FIELD_SIGNED)
        snprintf(room, NVL_NUMBER_ROOM, "%" PRId64, field->integer);
    for (int digits = 15; field->type == NVTXLITE_FIELD_REAL && digits <= 17; digits++) {
        snprintf(room, NVL_NUMBER_ROOM, "%.*g", digits, field->real);
        if (strtod(room, NULL) == field->real)
            break;
    }
    return room;
}
