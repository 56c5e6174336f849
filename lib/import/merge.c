#include "import/merge.h"

#include "base/io.h"
#include "trace/chunk_index.h"
#include "trace/format.h"
#include "trace/trace.h"

/* As an earlier merged file is, apart from its parts. */
static bool says_nothing(const struct nvl_trace_file *file)
{
    const struct nvl_file_state *state = &file->state;
    return !file->chunks.count && state->flags == NVL_FILE_COMPLETE && !state->write_error &&
           state->size >= state->length && !state->torn && !state->damaged_parts;
}

static int copy_part(const struct nvtxlite_trace *trace, size_t index, int to, uint64_t *length)
{
    const struct nvl_trace_file *file = &trace->files.items[index];
    struct nvl_merge_metadata remark = {0};
    nvl_part_save(file, &remark);
    int status = nvl_merge_metadata_write(&remark, NVL_CHUNK_PART, to, length);
    int from = status ? status : nvl_sources_open(&trace->sources, file->source);
    status = NVL_MIN(from, 0);
    for (size_t i = 0; i < file->chunks.count && !status; i++) {
        const struct nvl_chunk_place *chunk = &file->chunks.items[i];
        double done = (double)index + (double)i / (double)file->chunks.count;
        status = nvl_trace_progress(trace, done / (double)trace->files.count);
        status =
            status ? status
                   : nvl_chunks_copy(from, chunk->offset, chunk->offset + chunk->size, to, *length);
        *length += chunk->size;
    }
    nvl_sources_close(&trace->sources, file->source, from);
    return status;
}

int nvl_merge(const struct nvtxlite_trace *trace, int fd)
{
    struct nvl_file_header header = {
        .flags = NVL_FILE_COMPLETE, .length = sizeof header, .capture = nvl_random()};
    int status = 0;
    /* Without a fit, the wall offsets in the chunks say it all. */
    if (trace->axis.notes.count) {
        struct nvl_merge_metadata remark = {0};
        nvl_axis_save(&trace->axis, &remark);
        status = nvl_merge_metadata_write(&remark, NVL_CHUNK_AXIS, fd, &header.length);
    }
    for (size_t i = 0; i < trace->files.count && !status; i++) {
        const struct nvl_trace_file *file = &trace->files.items[i];
        if (!file->repeat && !says_nothing(file))
            status = copy_part(trace, i, fd, &header.length);
    }
    nvl_trace_progress(trace, 1);
    return status ? status : nvl_file_header_write(fd, &header);
}
