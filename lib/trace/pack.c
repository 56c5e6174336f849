#include "trace/pack.h"

#include "base/io.h"
#include "trace/two_bit_deltas.h"

#include <errno.h>
#include <string.h>

/* A section of this size gets a frame, and so an entropy code, of its own. */
#define OWN_FRAME 1024

static int add_frame(ZSTD_CCtx *zstd, const struct nvl_buffer *raw, bool times,
                     struct nvl_buffer *out)
{
    size_t bound = ZSTD_compressBound(raw->size);
    if (raw->failed || !nvl_buffer_reserve(out, bound))
        return -ENOMEM;
    /* Times repeat only in short spells, so small tables find as much as large ones, and sooner. */
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, times ? 3 : 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, times ? 10 : 0);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_chainLog, times ? 6 : 0);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, times ? 7 : 0);
    size_t size = ZSTD_compress2(zstd, out->data + out->size, bound, raw->data, raw->size);
    if (ZSTD_isError(size))
        return -ENOMEM;
    out->size += size;
    return 0;
}

static int pack(ZSTD_CCtx **zstd, const struct nvl_buffer sections[NVL_SECTION_LIMIT],
                struct nvl_chunk_header header, struct nvl_buffer *out)
{
    nvl_buffer_clear(out);
    nvl_buffer_append(out, &header, sizeof header);
    if (!*zstd)
        *zstd = ZSTD_createCCtx();
    int status = *zstd ? 0 : -ENOMEM;

    /* First the directory, which lists the small sections before the large, then the small. */
    struct nvl_buffer front = {0};
    size_t count = 0;
    for (unsigned i = 0; i < NVL_SECTION_LIMIT; i++) {
        count += sections[i].size != 0;
        front.failed |= sections[i].failed;
    }
    nvl_buffer_varint(&front, count);
    for (int large = 0; large < 2; large++) {
        for (unsigned i = 0; i < NVL_SECTION_LIMIT; i++) {
            if (sections[i].size && (sections[i].size >= OWN_FRAME) == large) {
                nvl_buffer_varint(&front, i);
                nvl_buffer_varint(&front, sections[i].size);
            }
        }
    }
    for (unsigned i = 0; i < NVL_SECTION_LIMIT; i++)
        if (sections[i].size < OWN_FRAME)
            nvl_buffer_append(&front, sections[i].data, sections[i].size);
    header.raw = front.size;
    if (!status)
        status = add_frame(*zstd, &front, false, out);
    nvl_buffer_free(&front);

    for (unsigned i = 0; i < NVL_SECTION_LIMIT && !status; i++) {
        if (sections[i].size >= OWN_FRAME) {
            header.raw += sections[i].size;
            status = add_frame(*zstd, &sections[i], i == NVL_SECTION_TIMES, out);
        }
    }
    if (status)
        return status;
    if (header.raw > NVL_MAX_CHUNK || out->size > NVL_MAX_CHUNK)
        return -E2BIG;
    header.type = NVL_CHUNK_EVENTS;
    header.packed = (uint32_t)(out->size - sizeof header);
    nvl_chunk_header_seal(&header);
    memcpy(out->data, &header, sizeof header);
    return 0;
}

int nvl_pack_sections(ZSTD_CCtx **zstd, const struct nvl_buffer sections[NVL_SECTION_LIMIT],
                      struct nvl_chunk_header header, struct nvl_buffer *out)
{
    struct nvl_buffer stored[NVL_SECTION_LIMIT], common = {0}, rest = {0};
    memcpy(stored, sections, sizeof stored);
    if (nvl_two_bit_split(&sections[NVL_SECTION_TIMES], &common, &rest)) {
        stored[NVL_SECTION_COMMON] = common;
        stored[NVL_SECTION_TIMES] = rest;
    }
    int status = pack(zstd, stored, header, out);
    nvl_buffer_free(&common);
    nvl_buffer_free(&rest);
    return status;
}

static int find_sections(const struct nvl_buffer *raw,
                         struct nvl_cursor sections[NVL_SECTION_LIMIT])
{
    struct nvl_cursor directory = nvl_cursor_over(raw->data, raw->size);
    uint64_t count = nvl_cursor_varint(&directory);
    if (count > raw->size)
        return -EBADMSG;
    struct nvl_cursor body = directory;
    for (uint64_t i = 0; i < 2 * count && !body.bad; i++)
        nvl_cursor_varint(&body);
    memset(sections, 0, NVL_SECTION_LIMIT * sizeof *sections);
    for (uint64_t i = 0; i < count && !body.bad; i++) {
        uint64_t tag = nvl_cursor_varint(&directory), size = nvl_cursor_varint(&directory);
        const uint8_t *data = nvl_cursor_take(&body, size);
        if (data && tag < NVL_SECTION_LIMIT)
            sections[tag] = nvl_cursor_over(data, size);
    }
    return body.bad ? -EBADMSG : 0;
}

int nvl_unpack_sections(struct nvl_unpacker *unpacker, int fd, uint64_t offset,
                        struct nvl_cursor sections[NVL_SECTION_LIMIT])
{
    struct nvl_chunk_header header;
    ssize_t size = nvl_read_at(fd, &header, sizeof header, offset);
    if (size != sizeof header || !nvl_chunk_header_valid(&header))
        return size < 0 ? (int)size : -EBADMSG;
    if (header.packed > NVL_MAX_CHUNK || header.raw > NVL_MAX_CHUNK)
        return -EFBIG;

    struct nvl_buffer *packed = &unpacker->packed, *raw = &unpacker->raw;
    nvl_buffer_clear(packed);
    nvl_buffer_clear(raw);
    if (!unpacker->zstd)
        unpacker->zstd = ZSTD_createDCtx();
    if (!unpacker->zstd || !nvl_buffer_reserve(packed, header.packed) ||
        !nvl_buffer_reserve(raw, header.raw))
        return -ENOMEM;
    size = nvl_read_at(fd, packed->data, header.packed, offset + sizeof header);
    if (size != header.packed)
        return size < 0 ? (int)size : -EBADMSG;
    if (ZSTD_decompressDCtx(unpacker->zstd, raw->data, header.raw, packed->data, header.packed) !=
        header.raw)
        return -EBADMSG;
    raw->size = header.raw;
    int status = find_sections(raw, sections);
    if (status || !nvl_cursor_more(&sections[NVL_SECTION_COMMON]))
        return status;
    return nvl_two_bit_join(sections[NVL_SECTION_COMMON], &sections[NVL_SECTION_TIMES],
                            &unpacker->times);
}

void nvl_unpacker_free(struct nvl_unpacker *unpacker)
{
    ZSTD_freeDCtx(unpacker->zstd);
    nvl_buffer_free(&unpacker->packed);
    nvl_buffer_free(&unpacker->raw);
    nvl_buffer_free(&unpacker->times);
}
