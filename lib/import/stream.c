#include "import/stream.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/io.h"
#include "base/pattern.h"
#include "base/scratch.h"
#include "shm/install.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define COPY_SIZE ((size_t)128 << 10)
#define TAR_MAGIC_OFFSET 257

const char *nvl_parsers_libdir;

const struct nvl_parsers *nvl_parsers_load(struct nvtxlite_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/nvtxlite/parsers.so",
             nvl_parsers_libdir ? nvl_parsers_libdir : nvl_install_libdir());
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const struct nvl_parsers *parsers = module ? dlsym(module, NVL_PARSERS_SYMBOL) : NULL;
    if (!parsers)
        nvl_fail(error, -ELIBACC,
                 "cannot load the readers of JSON and archives (%s); install nvtxlite again",
                 dlerror());
    return parsers;
}

/* Looking here first spares other files the loading of libarchive. */
static bool is_packed(struct nvl_file_range range)
{
    /* gzip, zstd, a frame that zstd skips, xz, bzip2 and zip */
    static const char *const magics[] = {"\x1f\x8b", "\x28\xb5\x2f\xfd", "P*M\x18", "\xfd\x37zXZ",
                                         "BZh",      "PK\x03\x04"};
    char head[TAR_MAGIC_OFFSET + 8] = "";
    nvl_read_at(range.fd, head, NVL_MIN(sizeof head - 1, range.size), range.offset);
    for (size_t i = 0; i < NVL_COUNT(magics); i++)
        if (nvl_begins(head, magics[i]))
            return true;
    return memchr(head, 0, TAR_MAGIC_OFFSET) && nvl_begins(head + TAR_MAGIC_OFFSET, "ustar");
}

static void fail_damaged(struct nvl_stream *stream, const char *why)
{
    stream->status = nvl_fail(&stream->error, -EBADMSG, "cannot unpack %s (%s); copy it again",
                              stream->input->name, why);
}

void nvl_stream_next_member(struct nvl_stream *stream)
{
    stream->member = NULL;
    int found = stream->parsers->archive_next(stream->archive, &stream->member);
    stream->ended = found <= 0;
    stream->cut = found == -ENODATA;
    if (found == -EBADMSG)
        fail_damaged(stream, stream->parsers->archive_error(stream->archive));
}

static int open_path(struct nvl_stream *stream, const char *path)
{
    struct stat st;
    int fd = stream->range.fd = nvl_open(path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return nvl_fail(&stream->error, fd, "cannot open %s: %s", path, strerror(-fd));
    if (fstat(fd, &st) || !S_ISREG(st.st_mode))
        return nvl_fail(&stream->error, -EINVAL, "%s is not a regular file; name a profile", path);
    stream->range.size = (uint64_t)st.st_size;
    return 0;
}

int nvl_stream_open(struct nvl_stream *stream, const struct nvl_input *input)
{
    *stream = (struct nvl_stream){input, input->range, .adler = 1};
    if (!input->spooled)
        stream->status = open_path(stream, input->name);
    if (stream->status || !is_packed(stream->range))
        return stream->status;
    if (!(stream->parsers = nvl_parsers_load(&stream->error)))
        stream->status = -ELIBACC;
    else if (!(stream->archive = stream->parsers->archive_new(stream->range)))
        stream->status = nvl_scratch_fail(&stream->error, -ENOMEM);
    else
        nvl_stream_next_member(stream);
    return stream->status;
}

void nvl_stream_close(struct nvl_stream *stream)
{
    if (stream->archive)
        stream->parsers->archive_free(stream->archive);
    if (!stream->input->spooled && stream->range.fd >= 0)
        close(stream->range.fd);
}

static uint64_t stored_position(const struct nvl_stream *stream)
{
    return stream->archive ? stream->parsers->archive_position(stream->archive) : stream->size;
}

static size_t read_plain(struct nvl_stream *stream, void *data, size_t size)
{
    const struct nvl_file_range *range = &stream->range;
    ssize_t got = nvl_read_at(range->fd, data, NVL_MIN(size, range->size - stream->size),
                              range->offset + stream->size);
    if (got < 0)
        stream->status = nvl_fail(&stream->error, (int)got, "cannot read %s: %s",
                                  stream->input->name, strerror((int)-got));
    return (size_t)NVL_MAX(got, 0);
}

static size_t read_packed(struct nvl_stream *stream, void *data, size_t size)
{
    const struct nvl_parsers *parsers = stream->parsers;
    /* A read that fails gives nothing, so each is kept small for the sake of a file that is cut. */
    ssize_t got = parsers->archive_read(stream->archive, data, NVL_MIN(size, (size_t)16 << 10));
    stream->cut = got == -ENODATA;
    if (got == -EBADMSG)
        fail_damaged(stream, parsers->archive_error(stream->archive));
    else if (!got && !stream->member &&
             !parsers->archive_verify(stream->archive, stream->crc, stream->size))
        fail_damaged(stream, "its checksum is wrong");
    else if (stream->size > NVL_UNPACK_ALLOWANCE + NVL_UNPACK_RATIO * stored_position(stream))
        stream->status =
            nvl_fail(&stream->error, -EFBIG,
                     "%s unpacks to more than the limit of %d MiB plus %d times its "
                     "size; if it is genuine, unpack it yourself",
                     stream->input->name, (int)(NVL_UNPACK_ALLOWANCE >> 20), NVL_UNPACK_RATIO);
    return (size_t)NVL_MAX(got, 0);
}

size_t nvl_stream_read(struct nvl_stream *stream, void *data, size_t size)
{
    size_t done = 0;
    while (done < size && !stream->ended && !stream->status) {
        uint8_t *to = (uint8_t *)data + done;
        size_t got = (stream->archive ? read_packed : read_plain)(stream, to, size - done);
        stream->crc = (uint32_t)crc32_z(stream->crc, to, got);
        stream->adler = (uint32_t)adler32_z(stream->adler, to, got);
        stream->size += got;
        stream->ended = !got;
        done += got;
    }
    return done;
}

int nvl_stream_copy(struct nvl_stream *stream, int fd, uint64_t *offset)
{
    void *block = malloc(COPY_SIZE);
    int status = block ? 0 : -ENOMEM;
    for (size_t got; !status && (got = nvl_stream_read(stream, block, COPY_SIZE));) {
        if (fd < 0)
            continue;
        status = nvl_write_at(fd, block, got, *offset);
        *offset += got;
    }
    free(block);
    if (status)
        stream->status = nvl_scratch_fail(&stream->error, status);
    return stream->status;
}

double nvl_stream_fraction(const struct nvl_stream *stream)
{
    return NVL_MIN((double)stored_position(stream) / (double)NVL_MAX(stream->range.size, 1), 1);
}
