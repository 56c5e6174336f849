#include "dump.h"

#include "base/buffer.h"
#include "library.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Where a record's name is, or 0. */
static size_t name_offset(CUpti_ActivityKind kind)
{
    if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || kind == CUPTI_ACTIVITY_KIND_KERNEL)
        return offsetof(CUpti_ActivityKernel9, name);
    return kind == CUPTI_ACTIVITY_KIND_DEVICE ? offsetof(CUpti_ActivityDevice4, name) : 0;
}

static void gather_text(struct nvl_buffer *text, uint8_t *buffer, size_t size)
{
    CUpti_Activity *record = NULL;
    while (nvl_cupti.ActivityGetNextRecord(buffer, size, &record) == CUPTI_SUCCESS) {
        if (!name_offset(record->kind))
            continue;
        uint64_t offset = (uint64_t)((uint8_t *)record - buffer) + name_offset(record->kind);
        const char *name;
        memcpy((void *)&name, buffer + offset, sizeof name);
        if (name) {
            nvl_buffer_append(text, &offset, sizeof offset);
            nvl_buffer_append(text, name, strlen(name) + 1);
        }
    }
}

int nvl_dump_append(const char *path, uint8_t *buffer, size_t size)
{
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        return -errno;
    struct nvl_buffer text = {0};
    gather_text(&text, buffer, size);
    struct nvl_dump_header header = {nvl_cupti.version, (uint32_t)getpid(), size, text.size};
    struct iovec parts[] = {{&header, sizeof header}, {buffer, size}, {text.data, text.size}};

    int status = -ENOMEM;
    if (!text.failed) {
        ssize_t written = writev(file, parts, NVL_COUNT(parts));
        if (written < 0)
            status = -errno;
        else
            status = (size_t)written == sizeof header + size + text.size ? 0 : -ENOSPC;
    }
    nvl_buffer_free(&text);
    close(file);
    return status;
}
