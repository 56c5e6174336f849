/* pack.h - a chunk's sections, to and from their compressed form. */
#ifndef NVL_PACK_H
#define NVL_PACK_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "trace/format.h"

#include <zstd.h>

/* Replaces the contents of `out` with a whole chunk. `header` gives its kinds and times. Makes
 * *zstd on first use. Returns 0, -ENOMEM or -E2BIG. */
int nvl_pack_sections(ZSTD_CCtx **zstd, const struct nvl_buffer sections[NVL_SECTION_LIMIT],
                      struct nvl_chunk_header header, struct nvl_buffer *out);

struct nvl_unpacker {
    ZSTD_DCtx *zstd;
    struct nvl_buffer packed, raw, times;
};

/* Reads the chunk at `offset`. The sections last until the unpacker is used again. Returns 0,
 * -EBADMSG for damage, -EFBIG for a chunk past the size limit, or another negative errno. */
int nvl_unpack_sections(struct nvl_unpacker *unpacker, int fd, uint64_t offset,
                        struct nvl_cursor sections[NVL_SECTION_LIMIT]);

void nvl_unpacker_free(struct nvl_unpacker *unpacker);

#endif
