/* output.h - buffered writing to a descriptor. Append to `buffer`, and check between records. */
#ifndef NVL_BASE_OUTPUT_H
#define NVL_BASE_OUTPUT_H

#include "base/buffer.h"

struct nvl_output {
    int fd;
    int status; /* the first failure, as a negative errno */
    struct nvl_buffer buffer;
};

/* Writes all that is pending. Returns `status`. */
int nvl_output_flush(struct nvl_output *output);

/* Writes what is pending if that is worth a system call. Returns `status`. */
static inline int nvl_output_check(struct nvl_output *output)
{
    bool due = output->buffer.size >= 256 << 10 || output->buffer.failed;
    return due ? nvl_output_flush(output) : output->status;
}

#endif
