#include "base/output.h"

#include <errno.h>
#include <unistd.h>

int nvl_output_flush(struct nvl_output *output)
{
    struct nvl_buffer *buffer = &output->buffer;
    if (buffer->failed && !output->status)
        output->status = -ENOMEM;
    for (size_t done = 0; done < buffer->size && !output->status;) {
        ssize_t wrote = write(output->fd, buffer->data + done, buffer->size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno != EINTR)
            output->status = -errno;
    }
    nvl_buffer_clear(buffer);
    return output->status;
}
