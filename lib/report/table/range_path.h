/* range_path.h - spelling a path of ranges, "step > net:forward", from the innermost outwards. */
#ifndef NVL_REPORT_TABLE_RANGE_PATH_H
#define NVL_REPORT_TABLE_RANGE_PATH_H

#include "base/buffer.h"

/* A zeroed one is empty. Its owner checks `text` for failure at the end, and frees it. */
struct nvl_path_text {
    struct nvl_buffer text;
    unsigned levels;
};

/* Puts a range in front. Returns false, having put "..." there instead, if the trail is full. */
bool nvl_path_text_add(struct nvl_path_text *trail, const char *domain, const char *name);

/* Returns the text, which lasts until the next is begun, and makes the trail empty. */
const char *nvl_path_text_take(struct nvl_path_text *trail);

#endif
