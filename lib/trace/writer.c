/* writer.c - the public writer: checks events and feeds them to the encoder. */
#include <nvtxlite/writer.h>

#include "base/io.h"
#include "trace/encoder.h"

#include <errno.h>
#include <stdlib.h>

struct nvtxlite_writer {
    int fd;
    int failure; /* once a chunk is lost, every call fails */
    struct nvl_file_header header;
    uint64_t length;
    NVL_ARRAY(struct nvtxlite_process *) processes;
    NVL_ARRAY(struct nvl_lane *) lanes;
    struct nvl_dict names;
    struct nvl_buffer chunk;
    struct nvl_encoder encoder;
};

int nvtxlite_writer_new(int fd, struct nvtxlite_writer **out)
{
    struct nvtxlite_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return -ENOMEM;
    writer->fd = fd;
    writer->length = sizeof writer->header;
    writer->header.capture = nvl_random();
    writer->encoder.line = NVL_IDENTITY_LINE;
    writer->encoder.offline = true;
    int status = nvl_file_header_write(fd, &writer->header);
    if (status)
        free(writer);
    else
        *out = writer;
    return status;
}

static bool too_long(const char *text)
{
    return text && strnlen(text, NVTXLITE_MAX_TEXT + 1) > NVTXLITE_MAX_TEXT;
}

static const char *keep(struct nvtxlite_writer *writer, const char *text)
{
    return nvl_dict_intern(&writer->names, text ? text : "");
}

int nvtxlite_writer_process(struct nvtxlite_writer *writer, const struct nvtxlite_process *process,
                            uint32_t *index)
{
    if (!nvl_time_valid(process->start) || !nvl_time_valid(process->wall_offset))
        return -EINVAL;
    if (too_long(process->name) || too_long(process->host) || too_long(process->clock))
        return -E2BIG;
    struct nvtxlite_process kept = *process;
    kept.id = process->id ? process->id : nvl_random();
    kept.name = keep(writer, process->name);
    kept.host = keep(writer, process->host);
    kept.clock = keep(writer, process->clock);
    struct nvtxlite_process *copy =
        kept.name && kept.host && kept.clock ? malloc(sizeof kept) : NULL;
    struct nvtxlite_process **entry = copy ? NVL_ARRAY_PUSH(writer->processes) : NULL;
    if (!entry) {
        free(copy);
        return -ENOMEM;
    }
    *copy = kept;
    *entry = copy;
    *index = (uint32_t)writer->processes.count - 1;
    return 0;
}

int nvtxlite_writer_thread(struct nvtxlite_writer *writer, uint32_t process, int64_t tid,
                           const char *name, uint32_t *index)
{
    if (process >= writer->processes.count)
        return -EINVAL;
    if (too_long(name))
        return -E2BIG;
    name = keep(writer, name);
    struct nvl_lane *lane = name ? malloc(sizeof *lane) : NULL;
    struct nvl_lane **entry = lane ? NVL_ARRAY_PUSH(writer->lanes) : NULL;
    if (!entry) {
        free(lane);
        return -ENOMEM;
    }
    *index = (uint32_t)writer->lanes.count - 1;
    *lane = (struct nvl_lane){.process = writer->processes.items[process],
                              .serial = *index,
                              .tid = tid,
                              .name = name,
                              .floor = 1 - NVL_MAX_TIME};
    *entry = lane;
    return 0;
}

static int flush(struct nvtxlite_writer *writer)
{
    if (writer->failure || nvl_encoder_empty(&writer->encoder))
        return writer->failure;
    int status = nvl_encoder_pack(&writer->encoder, &writer->chunk);
    if (!status)
        status = nvl_write_at(writer->fd, writer->chunk.data, writer->chunk.size, writer->length);
    writer->length += writer->chunk.size;
    nvl_encoder_next(&writer->encoder, true);
    return writer->failure = status;
}

static int check(const struct nvl_lane *lane, const struct nvtxlite_event *event, uint64_t ticks)
{
    if (!nvl_kind_known(event->kind) || event->flags & NVL_RESTATED ||
        !nvl_time_valid(event->start))
        return -EINVAL;
    if (event->kind >= NVTXLITE_FIRST_SPAN
            ? event->end < event->start || !nvl_time_valid(event->end)
            : event->start < lane->floor || ticks < lane->ticks)
        return -EINVAL;
    for (uint32_t slots = event->fields ? nvl_kind_texts(event->kind) : 0; slots;
         slots &= slots - 1)
        if (too_long(event->fields->text[__builtin_ctz(slots)]))
            return -E2BIG;
    return too_long(event->name) || too_long(event->domain) ? -E2BIG : 0;
}

int nvtxlite_writer_event(struct nvtxlite_writer *writer, uint32_t thread,
                          const struct nvtxlite_event *event)
{
    if (writer->failure || thread >= writer->lanes.count)
        return writer->failure ? writer->failure : -EINVAL;
    struct nvl_lane *lane = writer->lanes.items[thread];
    uint64_t ticks = (uint64_t)event->start + writer->encoder.line.ticks;
    int status = check(lane, event, ticks);
    if (status)
        return status;
    /* The floor also bounds the chunk's times, so make it tight while it can still be changed. */
    if (!lane->place && event->kind < NVTXLITE_FIRST_SPAN && event->kind != NVTXLITE_POP)
        lane->floor = event->start;
    nvl_encoder_select(&writer->encoder, lane);
    status = nvl_encoder_event(&writer->encoder, event, ticks);
    return status || !nvl_encoder_full(&writer->encoder) ? status : flush(writer);
}

int nvtxlite_writer_finish(struct nvtxlite_writer *writer)
{
    int status = flush(writer);
    if (!status) {
        writer->header.flags = NVL_FILE_COMPLETE;
        writer->header.length = writer->length;
        status = nvl_file_header_write(writer->fd, &writer->header);
    }
    for (size_t i = 0; i < writer->lanes.count; i++) {
        nvl_encoder_release(&writer->encoder, writer->lanes.items[i]);
        free(writer->lanes.items[i]);
    }
    for (size_t i = 0; i < writer->processes.count; i++)
        free(writer->processes.items[i]);
    free(writer->lanes.items);
    free(writer->processes.items);
    nvl_dict_free(&writer->names);
    nvl_buffer_free(&writer->chunk);
    nvl_encoder_free(&writer->encoder);
    free(writer);
    return status;
}
