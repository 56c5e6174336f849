/* resume.c - after a takeover, finding in the file which ranges each thread has open.
 *
 * A chunk restates what is open when it begins, so a thread's last chunk is enough. Its pushes
 * and pops go through the encoder again, into a chunk that is thrown away.
 */
#include "drain/state.h"
#include "trace/decoder.h"

#include <stdlib.h>

struct replay {
    struct nvl_drainer *drainer;
    struct nvl_decoder decoder;
    struct nvl_map readers; /* by process and serial */
};

static int replay_run(struct replay *replay, struct nvl_run *run, struct nvl_ring_reader *reader)
{
    struct nvl_decoder *decoder = &replay->decoder;
    struct nvl_encoder *encoder = &replay->drainer->transcoder.encoder;
    if (reader && !reader->lane.place) /* the chunk restates whatever an earlier one gave */
        nvl_buffer_clear(&reader->lane.saved);
    if (reader)
        nvl_encoder_select(encoder, &reader->lane);
    for (uint64_t left = run->count; left; left--) {
        uint64_t number = nvl_run_site(run);
        if (number >= decoder->sites.count)
            return -EBADMSG;
        const struct nvl_chunk_site *site = &decoder->sites.items[number];
        struct nvtxlite_event event;
        union nvtxlite_fields fields;
        nvl_decoder_describe(decoder, &site->site, &event);
        event.fields = site->site.present ? &fields : NULL;
        if (!nvl_site_is_span(&site->site))
            event.start = event.end = nvl_run_instant(decoder, run);
        else if (nvl_decoder_span(decoder, &event.start, &event.end))
            return -EBADMSG;
        if (event.fields && nvl_decoder_fields(decoder, site, &fields))
            return -EBADMSG;
        if (reader && event.kind <= NVTXLITE_MARK)
            nvl_encoder_event(encoder, &event, (uint64_t)event.start + NVL_IDENTITY_LINE.ticks);
    }
    return nvl_run_end(decoder, *run);
}

/* Where in the file it is. The open ranges of one that has been folded away are in the rollup. */
static uint64_t last_chunk(const struct nvl_drainer *drainer, const struct nvl_ring_reader *reader)
{
    uint64_t offset = reader->place.chunk - drainer->origin.shift;
    return (int64_t)offset < (int64_t)drainer->origin.rollup_end ? NVL_ROLLUP_START : offset;
}

static void replay_chunk(struct replay *replay, uint64_t offset)
{
    bool in_rollup = offset < replay->drainer->origin.rollup_end;
    struct nvl_decoder *decoder = &replay->decoder;
    struct nvl_run run;
    int status = nvl_decoder_load(decoder, replay->drainer->trace.fd, offset);
    while (!status && nvl_run_begin(decoder, &run) > 0) {
        const struct nvl_chunk_thread *thread = &decoder->threads.items[run.thread];
        struct nvl_ring_reader *reader = nvl_map_pointer(
            &replay->readers, decoder->processes.items[thread->process].id, thread->serial);
        status = replay_run(replay, &run,
                            reader && last_chunk(replay->drainer, reader) ==
                                          (in_rollup ? NVL_ROLLUP_START : offset)
                                ? reader
                                : NULL);
    }
    nvl_transcoder_next(&replay->drainer->transcoder, true);
}

void nvl_resume(struct nvl_drainer *drainer)
{
    struct replay *replay = NULL;
    struct nvl_map chunks = {0};
    for (size_t i = 0; i < drainer->sources.count; i++) {
        struct nvl_ring_source *source = drainer->sources.items[i];
        struct nvl_ring_reader *reader = source ? &source->reader : NULL;
        if (!reader || !reader->place.chunk)
            continue;
        if (!replay && !(replay = calloc(1, sizeof *replay)))
            return;
        nvl_map_put(&replay->readers, reader->process->id, reader->place.serial, (uintptr_t)reader);
        nvl_map_put(&chunks, last_chunk(drainer, reader), 0, 1);
    }
    if (!replay)
        return;
    replay->drainer = drainer;
    drainer->transcoder.encoder.line = NVL_IDENTITY_LINE;
    for (size_t i = 0; i < chunks.capacity; i++)
        if (chunks.slots[i].number && chunks.slots[i].a >= drainer->origin.rollup_end)
            replay_chunk(replay, chunks.slots[i].a);
    struct nvl_chunks rollup = {0};
    nvl_chunks_extend(&rollup, drainer->trace.fd, drainer->origin.rollup_end);
    for (size_t i = 0; i < rollup.all.count; i++)
        replay_chunk(replay, rollup.all.items[i].offset);
    free(rollup.all.items);
    nvl_map_free(&chunks);
    nvl_map_free(&replay->readers);
    nvl_decoder_free(&replay->decoder);
    free(replay);
}
