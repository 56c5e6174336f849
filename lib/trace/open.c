/* open.c - adding a file to a trace: its header, and where its chunks are. */
#include "base/error.h"
#include "base/io.h"
#include "drain/recover.h"
#include "trace/format.h"
#include "trace/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The offset of the next valid chunk header after `offset`, or the size of the file. */
static uint64_t resynchronise(const struct nvl_trace_file *file, uint64_t offset)
{
    const uint32_t magic = NVL_CHUNK_MAGIC;
    struct nvl_chunk_header header;
    char window[16384];
    for (offset++; offset < file->size; offset += sizeof window - sizeof header) {
        ssize_t size = nvl_read_at(file->fd, window, sizeof window, offset);
        if (size < (ssize_t)sizeof header)
            break;
        const char *end = window + size - sizeof header + sizeof magic;
        for (const char *at = window; (at = memmem(at, (size_t)(end - at), &magic, sizeof magic));
             at++) {
            memcpy(&header, at, sizeof header);
            if (nvl_chunk_header_valid(&header))
                return offset + (uint64_t)(at - window);
        }
    }
    return file->size;
}

/* Lists the chunks. Sets *torn to the bytes at the end that make no whole chunk. */
static int list_chunks(struct nvl_trace_file *file, uint64_t *torn)
{
    uint64_t offset = NVL_MIN(sizeof(struct nvl_file_header), file->size);
    for (struct nvl_chunk_header header; file->size - offset >= sizeof header;) {
        ssize_t size = nvl_read_at(file->fd, &header, sizeof header, offset);
        if (size != sizeof header) {
            if (size < 0)
                return (int)size;
            break;
        }
        if (!nvl_chunk_header_valid(&header)) {
            uint64_t next = resynchronise(file, offset);
            if (next >= file->size)
                break;
            file->damaged_parts++;
            file->damaged_bytes += next - offset;
            offset = next;
            continue;
        }
        if (header.packed > NVL_MAX_CHUNK || header.raw > NVL_MAX_CHUNK)
            return -EFBIG;
        uint32_t length = (uint32_t)sizeof header + header.packed;
        if (length > file->size - offset)
            break;
        if (header.type == NVL_CHUNK_EVENTS) {
            struct nvl_chunk_place *place = NVL_ARRAY_PUSH(file->chunks);
            if (!place)
                return -ENOMEM;
            *place = (struct nvl_chunk_place){offset, header.kinds, length};
        }
        offset += length;
    }
    *torn = file->size - offset;
    return 0;
}

static bool starts_with_chunk(int fd)
{
    struct nvl_chunk_header header;
    return nvl_read_at(fd, &header, sizeof header, sizeof(struct nvl_file_header)) ==
               sizeof header &&
           nvl_chunk_header_valid(&header);
}

/* Notes what the header says, or fails to say, about missing events. */
static int note_state(struct nvtxlite_trace *trace, struct nvl_trace_file *file,
                      const struct nvl_file_header *header, uint64_t torn, bool live)
{
    int status = 0;
    bool complete = header->flags & NVL_FILE_COMPLETE;
    if (header->write_error) {
        trace->write_failed = true;
        trace->unwritten += header->unwritten;
        status |= nvl_trace_note(trace, "file", NVTXLITE_WARNING, NVL_WRITE_FAILURE, file->name,
                                 strerror((int)header->write_error),
                                 nvl_write_remedy((int)header->write_error));
    }
    if (live) {
        trace->totals.live = file->live = true;
        status |=
            nvl_trace_note(trace, "file", NVTXLITE_INFO, "%s is still being written", file->name);
    } else if (!complete || header->flags & NVL_FILE_TAIL_LOST) {
        trace->dropped_unknown = true;
        status |= nvl_trace_note(trace, "file", NVTXLITE_WARNING,
                                 "%s was not closed, so its last second may be missing%s%s",
                                 file->name, torn ? "; its torn end was skipped" : "",
                                 complete || !header->arena[0]
                                     ? ""
                                     : "; opening the original, writable, as the user and on the "
                                       "machine that recorded it completes it while its shared "
                                       "memory lasts");
    }
    if (complete && file->size < header->length) {
        trace->dropped_unknown = true;
        status |= nvl_trace_note(trace, "file", NVTXLITE_WARNING,
                                 "%s is cut short: the events in its last %" PRIu64 " of %" PRIu64
                                 " bytes are missing; copy it again",
                                 file->name, header->length - file->size + torn, header->length);
    } else if (complete && torn) {
        file->damaged_parts++;
        file->damaged_bytes += torn;
    }
    return status ? -ENOMEM : 0;
}

static int read_file(struct nvtxlite_trace *trace, struct nvl_trace_file *file, bool live,
                     struct nvtxlite_error *error)
{
    struct nvl_file_header header;
    struct stat st;
    if (fstat(file->fd, &st) || !S_ISREG(st.st_mode))
        return nvl_fail(error, -EINVAL, "%s is not a regular file; name a .nvtl trace", file->name);
    /* The header comes first: a writer that closes the file meanwhile then only adds to it. */
    int state = nvl_file_header_read(file->fd, &header);
    file->size = (uint64_t)(fstat(file->fd, &st) ? 0 : st.st_size);
    if (state == -ENOEXEC && !starts_with_chunk(file->fd))
        return nvl_fail(error, state, "%s is %s; record one with `nvtxlite run`", file->name,
                        file->size ? "not an nvtxlite trace" : "empty, so it is not a trace");
    if (state == -EPROTO)
        return nvl_fail(error, state,
                        "%s has format version %u, and this nvtxlite reads up to %u; "
                        "install a newer nvtxlite",
                        file->name, header.version, NVL_FORMAT_VERSION);

    uint64_t torn = 0;
    int status = state && state != -ENOEXEC && state != -EBADMSG ? state : list_chunks(file, &torn);
    if (status == -EFBIG)
        return nvl_fail(error, status,
                        "%s has a chunk over the limit of %u MiB; write it in smaller chunks",
                        file->name, NVL_MAX_CHUNK >> 20);
    if (!status && state) {
        trace->dropped_unknown = true;
        status = nvl_trace_note(trace, "file", NVTXLITE_WARNING,
                                "the header of %s is damaged or cut short, so whether events are "
                                "missing is unknown%s",
                                file->name,
                                state == -EBADMSG && header.version > NVL_FORMAT_VERSION
                                    ? "; it may be of a newer format version"
                                    : "");
    } else if (!status) {
        for (size_t i = 0; i < trace->files.count; i++) {
            const struct nvl_trace_file *other = &trace->files.items[i];
            if (other->capture == header.capture && other->size == file->size) {
                file->chunks.count = file->size = 0;
                return nvl_trace_note(trace, "file", NVTXLITE_INFO,
                                      "%s repeats %s, and is counted once", file->name,
                                      other->name);
            }
        }
        file->capture = header.capture;
        status = note_state(trace, file, &header, torn, live);
    }
    return status ? nvl_fail(error, status, "cannot read %s: %s", file->name, strerror(-status))
                  : 0;
}

/* Takes over `fd`, which may be a failure's -1. */
static int add(struct nvtxlite_trace *trace, int fd, const char *name, bool live,
               struct nvtxlite_error *error)
{
    if (fd < 0)
        return nvl_fail(error, -errno, "cannot open %s: %s", name, strerror(errno));
    struct nvl_trace_file file = {.fd = fd, .name = nvl_dict_intern(&trace->strings, name)};
    int status = file.name ? read_file(trace, &file, live, error) : -ENOMEM;
    struct nvl_trace_file *entry = status ? NULL : NVL_ARRAY_PUSH(trace->files);
    if (entry) {
        *entry = file;
        return 0;
    }
    free(file.chunks.items);
    close(fd);
    return status && status != -ENOMEM
               ? status
               : nvl_fail(error, -ENOMEM, "out of memory while opening %s", name);
}

int nvtxlite_trace_add(struct nvtxlite_trace *trace, const char *path, struct nvtxlite_error *error)
{
    bool live = nvl_recover(path) == NVL_RECOVERY_LIVE;
    return add(trace, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), path, live, error);
}

int nvtxlite_trace_add_fd(struct nvtxlite_trace *trace, int fd, const char *name,
                          struct nvtxlite_error *error)
{
    return add(trace, fcntl(fd, F_DUPFD_CLOEXEC, 0), name, false, error);
}
