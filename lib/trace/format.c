#include "trace/format.h"

#include "base/io.h"

#include <errno.h>
#include <string.h>

/* FNV-1a of a header, whose bytes 12 to 15 are the checksum and are left out. */
static uint32_t checksum(const void *header, size_t size)
{
    const uint8_t *bytes = header;
    uint32_t sum = 2166136261u;
    for (size_t i = 0; i < size; i++)
        if (i / 4 != 3)
            sum = (sum ^ bytes[i]) * 16777619u;
    return sum;
}

int nvl_file_header_write(int fd, struct nvl_file_header *header)
{
    memcpy(header->magic, NVL_FILE_MAGIC, sizeof header->magic);
    header->version = NVL_FORMAT_VERSION;
    header->checksum = checksum(header, sizeof *header);
    return nvl_write_at(fd, header, sizeof *header, 0);
}

int nvl_file_header_read(int fd, struct nvl_file_header *header)
{
    /* A read can overlap the writer's update, so a bad checksum gets a second look. */
    for (int attempt = 0; attempt < 2; attempt++) {
        memset(header, 0, sizeof *header);
        ssize_t size = nvl_read_at(fd, header, sizeof *header, 0);
        if (size < 0)
            return (int)size;
        if (memcmp(header->magic, NVL_FILE_MAGIC, sizeof header->magic) != 0)
            return -ENOEXEC;
        if (size == sizeof *header && header->checksum == checksum(header, sizeof *header)) {
            header->arena[sizeof header->arena - 1] = '\0';
            return header->version > NVL_FORMAT_VERSION ? -EPROTO : 0;
        }
    }
    return -EBADMSG;
}

void nvl_chunk_header_seal(struct nvl_chunk_header *header)
{
    header->magic = NVL_CHUNK_MAGIC;
    header->checksum = checksum(header, sizeof *header);
}

bool nvl_chunk_header_valid(const struct nvl_chunk_header *header)
{
    return header->magic == NVL_CHUNK_MAGIC && header->checksum == checksum(header, sizeof *header);
}

const char *nvl_write_remedy(int error)
{
    switch (error) {
    case EFBIG:
        return "raise `ulimit -f`";
    case ENOSPC:
    case EDQUOT:
        return "free some space, or name another place with -o or NVTXLITE_OUTPUT";
    case ENOMEM:
        return "give the process more memory";
    default:
        return "name another place with -o or NVTXLITE_OUTPUT";
    }
}
