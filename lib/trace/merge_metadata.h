/* merge_metadata.h - the chunks of a merged trace that hold no events, but numbers and texts about
 * them. */
#ifndef NVL_TRACE_MERGE_METADATA_H
#define NVL_TRACE_MERGE_METADATA_H

#include "base/buffer.h"
#include "base/cursor.h"

/* A zeroed one is empty. */
struct nvl_merge_metadata {
    struct nvl_buffer numbers, texts;
};

void nvl_merge_metadata_number(struct nvl_merge_metadata *metadata, int64_t number);
void nvl_merge_metadata_text(struct nvl_merge_metadata *metadata, const char *text);

/* Writes the chunk at *offset, moves that past it, and frees the metadata. Returns as
 * nvl_write_at() does. */
int nvl_merge_metadata_write(struct nvl_merge_metadata *metadata, uint32_t type, int fd,
                             uint64_t *offset);

/* Over what nvl_unpack_sections() gave. Past the end they give 0 and "". */
int64_t nvl_merge_metadata_next_number(struct nvl_cursor *sections);
const char *nvl_merge_metadata_next_text(struct nvl_cursor *sections);

#endif
