/* remark.h - the chunks of a merged trace that hold no events, but numbers and texts about them. */
#ifndef NVL_REMARK_H
#define NVL_REMARK_H

#include "base/buffer.h"
#include "trace/cursor.h"

/* A zeroed one is empty. */
struct nvl_remark {
    struct nvl_buffer numbers, texts;
};

void nvl_remark_number(struct nvl_remark *remark, int64_t number);
void nvl_remark_text(struct nvl_remark *remark, const char *text);

/* Writes the chunk at *offset, moves that past it, and frees the remark. Returns as
 * nvl_write_at() does. */
int nvl_remark_write(struct nvl_remark *remark, uint32_t type, int fd, uint64_t *offset);

/* Over what nvl_unpack_sections() gave. Past the end they give 0 and "". */
int64_t nvl_remark_next_number(struct nvl_cursor *sections);
const char *nvl_remark_next_text(struct nvl_cursor *sections);

#endif
