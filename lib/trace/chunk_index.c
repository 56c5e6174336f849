#include "trace/chunk_index.h"

#include "base/io.h"

#include <errno.h>
#include <stdlib.h>

#define COPY_SIZE ((size_t)1 << 18)

static bool read_header(int fd, uint64_t offset, struct nvl_chunk_header *header)
{
    return nvl_read_at(fd, header, sizeof *header, offset) == sizeof *header &&
           nvl_chunk_header_valid(header);
}

int nvl_chunks_extend(struct nvl_chunks *chunks, int fd, uint64_t limit)
{
    struct nvl_chunk_header header;
    chunks->end = NVL_MAX(chunks->end, sizeof(struct nvl_file_header));
    while (chunks->end < limit && read_header(fd, chunks->end, &header) &&
           sizeof header + header.packed <= limit - chunks->end) {
        uint64_t end = chunks->end + sizeof header + header.packed;
        if (header.type == NVL_CHUNK_EVENTS) {
            struct nvl_chunk *chunk = NVL_ARRAY_PUSH(chunks->all);
            if (!chunk)
                return -ENOMEM;
            *chunk = (struct nvl_chunk){chunks->end, end, header.kinds, header.last};
        }
        chunks->end = end;
    }
    return 0;
}

/* Not copy_file_range(), which answers a file-size limit with a signal. */
int nvl_chunks_copy(int from, uint64_t start, uint64_t end, int to, uint64_t offset)
{
    char *bytes = malloc(COPY_SIZE);
    int status = bytes ? 0 : -ENOMEM;
    for (uint64_t at = start; at < end && !status; at += COPY_SIZE) {
        size_t size = NVL_MIN(end - at, COPY_SIZE);
        status = nvl_read_at(from, bytes, size, at) == (ssize_t)size
                     ? nvl_write_at(to, bytes, size, offset + (at - start))
                     : -EIO;
    }
    free(bytes);
    return status;
}

struct nvl_origin nvl_origin_read(int fd)
{
    struct nvl_chunk_header header;
    if (!read_header(fd, sizeof(struct nvl_file_header), &header) ||
        header.type != NVL_CHUNK_ORIGIN)
        return (struct nvl_origin){0, sizeof(struct nvl_file_header)};
    return (struct nvl_origin){(uint64_t)header.first, (uint64_t)header.last};
}

int nvl_origin_write(int fd, struct nvl_origin origin)
{
    struct nvl_chunk_header header = {.type = NVL_CHUNK_ORIGIN,
                                      .first = (int64_t)origin.shift,
                                      .last = (int64_t)origin.rollup_end};
    nvl_chunk_header_seal(&header);
    return nvl_write_at(fd, &header, sizeof header, sizeof(struct nvl_file_header));
}
