/* archive.c - compressed files and archives, with libarchive; and the module's table. */
#include "base/compiler.h"
#include "base/io.h"
#include "import/parsers/parsers.h"

#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct nvl_archive {
    struct archive *reader;
    struct nvl_file_range range;
    uint64_t at; /* in the range */
    bool opened, reached_end;
    unsigned gzip_headers;
    uint8_t block[64 << 10];
};

/* A header has the magic, the method, flags with three reserved bits, a time, and 0, 2 or 4. */
static unsigned count_gzip_headers(const uint8_t *data, size_t size)
{
    unsigned count = 0;
    const uint8_t *end = data + size;
    for (; (data = memchr(data, 0x1f, (size_t)(end - data))); data++)
        count += end - data > 8 && data[1] == 0x8b && data[2] == 8 && data[3] < 32 && data[8] <= 4;
    return count;
}

static la_ssize_t read_stored(struct archive *reader, void *context, const void **data)
{
    struct nvl_archive *archive = context;
    const struct nvl_file_range *range = &archive->range;
    uint64_t left = range->size - NVL_MIN(archive->at, range->size);
    ssize_t got = nvl_read_at(range->fd, archive->block, NVL_MIN(left, sizeof archive->block),
                              range->offset + archive->at);
    if (got < 0) {
        archive_set_error(reader, (int)-got, "%s", strerror((int)-got));
        return -1;
    }
    /* The blocks overlap by a header's length, so that none is missed between two of them. */
    archive->gzip_headers += count_gzip_headers(archive->block, (size_t)got);
    got -= (size_t)got == sizeof archive->block ? 8 : 0;
    archive->at += (uint64_t)got;
    archive->reached_end = !got;
    *data = archive->block;
    return got;
}

static la_int64_t seek_stored(struct archive *reader, void *context, la_int64_t offset, int whence)
{
    (void)reader;
    struct nvl_archive *archive = context;
    uint64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? archive->at : archive->range.size;
    archive->at = base + (uint64_t)offset;
    return (la_int64_t)archive->at;
}

static struct nvl_archive *create(struct nvl_file_range range)
{
    struct nvl_archive *archive = calloc(1, sizeof *archive);
    struct archive *reader = archive ? archive_read_new() : NULL;
    if (!reader) {
        free(archive);
        return NULL;
    }
    archive->reader = reader;
    archive->range = range;
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_zstd(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_format_tar(reader);
    archive_read_support_format_zip(reader);
    archive_read_support_format_raw(reader);
    archive_read_support_format_empty(reader);
    archive_read_set_seek_callback(reader, seek_stored);
    return archive;
}

static int failure(const struct nvl_archive *archive)
{
    return archive->reached_end ? -ENODATA : -EBADMSG;
}

static int next_file(struct nvl_archive *archive, const char **name)
{
    struct archive *reader = archive->reader;
    if (!archive->opened && archive_read_open(reader, archive, NULL, read_stored, NULL))
        return failure(archive);
    archive->opened = true;
    for (struct archive_entry *entry;;) {
        int code = archive_read_next_header(reader, &entry);
        if (code == ARCHIVE_EOF)
            return 0;
        if (code != ARCHIVE_OK && code != ARCHIVE_WARN)
            return failure(archive);
        if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
            continue;
        const char *path = archive_entry_pathname(entry);
        *name = archive_format(reader) == ARCHIVE_FORMAT_RAW ? NULL : path ? path : "unnamed";
        return 1;
    }
}

static ssize_t read_file(struct nvl_archive *archive, void *data, size_t size)
{
    la_ssize_t got = archive_read_data(archive->reader, data, size);
    return got < 0 ? failure(archive) : got;
}

static const char *describe_error(struct nvl_archive *archive)
{
    const char *text = archive_error_string(archive->reader);
    return text ? text : "damaged data";
}

static uint64_t position(struct nvl_archive *archive)
{
    return (uint64_t)NVL_MAX(archive_filter_bytes(archive->reader, -1), 0);
}

/* libarchive checks the checksum of every format but gzip. The last trailer of a gzip file covers
 * all of its content only if the file has one member. */
static bool verify(struct nvl_archive *archive, uint32_t crc, uint64_t size)
{
    uint32_t trailer[2];
    if (archive_filter_code(archive->reader, 0) != ARCHIVE_FILTER_GZIP ||
        archive_filter_count(archive->reader) != 2 || archive->gzip_headers != 1)
        return true;
    uint64_t at = archive->range.offset + position(archive) - sizeof trailer;
    return nvl_read_at(archive->range.fd, trailer, sizeof trailer, at) == sizeof trailer &&
           le32toh(trailer[0]) == crc && le32toh(trailer[1]) == (uint32_t)size;
}

static void destroy(struct nvl_archive *archive)
{
    archive_read_free(archive->reader);
    free(archive);
}

__attribute__((visibility("default"))) const struct nvl_parsers nvl_parsers_table = {
    .json_new = nvl_json_parser_new,
    .json_parse = nvl_json_parse,
    .json_free = nvl_json_parser_free,
    .archive_new = create,
    .archive_next = next_file,
    .archive_read = read_file,
    .archive_error = describe_error,
    .archive_position = position,
    .archive_verify = verify,
    .archive_free = destroy,
};
