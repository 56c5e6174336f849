/* chunk_index.h - where the chunks of a growing trace are, and what a rotation put before them. */
#ifndef NVL_TRACE_CHUNK_INDEX_H
#define NVL_TRACE_CHUNK_INDEX_H

#include "base/buffer.h"
#include "trace/format.h"

struct nvl_chunk {
    uint64_t offset, end, kinds;
    int64_t last;
};

/* A zeroed list is empty. */
struct nvl_chunks {
    NVL_ARRAY(struct nvl_chunk) all; /* of events */
    uint64_t end;                    /* of the last whole chunk */
};

/* Adds the whole chunks that have appeared before `limit`. Returns 0 or -ENOMEM. */
int nvl_chunks_extend(struct nvl_chunks *chunks, int fd, uint64_t limit);

/* Copies bytes [start, end) to `offset` in another file. Returns 0 or a negative errno. */
int nvl_chunks_copy(int from, uint64_t start, uint64_t end, int to, uint64_t offset);

/* A rotated file begins with this, and then the chunks of its rollup. Checkpoints count offsets
 * as if nothing had ever been taken out, so replacing the file needs no commit. */
struct nvl_origin {
    uint64_t shift;      /* add to an offset in the file to get a checkpoint's; wraps */
    uint64_t rollup_end; /* in the file */
};

#define NVL_ROLLUP_START (sizeof(struct nvl_file_header) + sizeof(struct nvl_chunk_header))

struct nvl_origin nvl_origin_read(int fd);
int nvl_origin_write(int fd, struct nvl_origin origin);

#endif
