#include "trace/merge_metadata.h"

#include "base/io.h"
#include "trace/pack.h"

#include <string.h>

enum {
    NUMBERS,
    TEXTS
};

void nvl_merge_metadata_number(struct nvl_merge_metadata *metadata, int64_t number)
{
    nvl_buffer_varint(&metadata->numbers, nvl_zigzag((uint64_t)number));
}

void nvl_merge_metadata_text(struct nvl_merge_metadata *metadata, const char *text)
{
    nvl_buffer_append(&metadata->texts, text, strlen(text) + 1);
}

int nvl_merge_metadata_write(struct nvl_merge_metadata *metadata, uint32_t type, int fd,
                             uint64_t *offset)
{
    ZSTD_CCtx *zstd = NULL;
    struct nvl_buffer chunk = {0};
    struct nvl_buffer sections[NVL_SECTION_LIMIT] = {
        [NUMBERS] = metadata->numbers, [TEXTS] = metadata->texts};
    int status = nvl_pack_sections(&zstd, sections, (struct nvl_chunk_header){.last = -1}, &chunk);
    if (!status) {
        struct nvl_chunk_header *header = (struct nvl_chunk_header *)chunk.data;
        header->type = type;
        nvl_chunk_header_seal(header);
        status = nvl_write_at(fd, chunk.data, chunk.size, *offset);
        *offset += chunk.size;
    }
    ZSTD_freeCCtx(zstd);
    nvl_buffer_free(&chunk);
    nvl_buffer_free(&metadata->numbers);
    nvl_buffer_free(&metadata->texts);
    return status;
}

int64_t nvl_merge_metadata_next_number(struct nvl_cursor *sections)
{
    return (int64_t)nvl_unzigzag(nvl_cursor_varint(&sections[NUMBERS]));
}

const char *nvl_merge_metadata_next_text(struct nvl_cursor *sections)
{
    struct nvl_cursor *texts = &sections[TEXTS];
    const uint8_t *end =
        nvl_cursor_more(texts) ? memchr(texts->at, 0, (size_t)(texts->end - texts->at)) : NULL;
    return end ? (const char *)nvl_cursor_take(texts, (uint64_t)(end + 1 - texts->at)) : "";
}
