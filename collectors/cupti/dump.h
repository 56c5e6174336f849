/* dump.h - saving CUPTI's buffers as they came, so that a real GPU's records can be replayed.
 *
 * A dump is a series of entries in the machine's byte order. Each is this header, the buffer,
 * then the text that its records point to: for each, the 8-byte offset of the pointer in the
 * buffer and a NUL-terminated string.
 */
#ifndef NVL_CUPTI_DUMP_H
#define NVL_CUPTI_DUMP_H

#include <stddef.h>
#include <stdint.h>

struct nvl_dump_header {
    uint32_t cupti_version; /* only the same major version can walk the buffer */
    uint32_t pid;
    uint64_t buffer_size, text_size;
};

/* Appends an entry in one write, so processes can share a file. Returns 0 or a negative errno. */
int nvl_dump_append(const char *path, uint8_t *buffer, size_t size);

#endif
