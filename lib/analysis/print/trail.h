/* trail.h - spelling a path of ranges, "step > net:forward", from the innermost outwards. */
#ifndef NVL_TRAIL_H
#define NVL_TRAIL_H

#include "base/buffer.h"

/* A zeroed one is empty. Its owner checks `text` for failure at the end, and frees it. */
struct nvl_trail {
    struct nvl_buffer text;
    unsigned levels;
};

/* Puts a range in front. Returns false, having put "..." there instead, if the trail is full. */
bool nvl_trail_add(struct nvl_trail *trail, const char *domain, const char *name);

/* Returns the text, which lasts until the next is begun, and makes the trail empty. */
const char *nvl_trail_take(struct nvl_trail *trail);

#endif
