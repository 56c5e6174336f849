/* decoder.h - takes one chunk apart. Trusts nothing in it. A zeroed decoder is ready. */
#ifndef NVL_DECODER_H
#define NVL_DECODER_H

#include "trace/pack.h"

#include <errno.h>
#include <string.h>

struct nvl_chunk_site {
    struct nvl_site site;
    uint32_t texts; /* slots that the file holds as text */
};

struct nvl_chunk_thread {
    uint32_t process;
    uint32_t restated; /* how many of its first events are restated pushes */
    uint64_t serial;
    int64_t tid;
    const char *name;
    int64_t time;   /* of its last instant so far */
    uint64_t ticks; /* likewise */
};

/* All of it lasts until the next chunk is loaded. */
struct nvl_decoder {
    struct nvl_unpacker unpacker;
    struct nvl_cursor sections[NVL_SECTION_LIMIT];
    struct nvl_line line;
    uint64_t job; /* of the last process record that was read; 0 when unknown */
    NVL_ARRAY(const char *) strings;
    NVL_ARRAY(struct nvtxlite_process) processes;
    NVL_ARRAY(struct nvl_chunk_thread) threads;
    NVL_ARRAY(struct nvl_chunk_site) sites;
    int64_t span;
    uint64_t previous[NVTXLITE_KIND_LIMIT][NVTXLITE_MAX_FIELDS];
};

/* Returns what nvl_unpack_sections() does. */
int nvl_decoder_load(struct nvl_decoder *decoder, int fd, uint64_t offset);
void nvl_decoder_free(struct nvl_decoder *decoder);

/* Consecutive events of one thread. Kept in the caller's local variables, for speed. */
struct nvl_run {
    uint64_t count;
    uint32_t thread;
    struct nvl_cursor symbols, times;
    uint64_t ticks;
    int64_t time;
};

/* Returns 1 with the next run, 0 after the last, or -EBADMSG. */
int nvl_run_begin(struct nvl_decoder *decoder, struct nvl_run *run);

/* Returns 0, or -EBADMSG if anything read since nvl_run_begin() was malformed. */
int nvl_run_end(struct nvl_decoder *decoder, struct nvl_run run);

/* For each event: read its site, which is valid if below sites.count; then its time with
 * nvl_run_instant() or nvl_decoder_span(), as the site says; then its fields, if it has any. */
NVL_INLINE uint64_t nvl_run_site(struct nvl_run *run)
{
    return nvl_cursor_varint(&run->symbols);
}

uint64_t nvl_decoder_wide(struct nvl_decoder *decoder, unsigned code);

NVL_INLINE int64_t nvl_run_instant(struct nvl_decoder *decoder, struct nvl_run *run)
{
    unsigned code = nvl_cursor_byte(&run->times);
    run->ticks += NVL_LIKELY(code < NVL_TIME_SMALL) ? code : nvl_decoder_wide(decoder, code);
    int64_t time = nvl_line_time(&decoder->line, run->ticks);
    if (NVL_LIKELY(time >= run->time && time < NVL_MAX_TIME))
        run->time = time;
    return run->time;
}

#define NVL_MAX_INSTANTS 512

/* As that many calls of nvl_run_instant(), but quicker. */
void nvl_run_instants(struct nvl_decoder *decoder, struct nvl_run *run, int64_t *times,
                      size_t count);

/* These two return 0 or -EBADMSG. Text points into the chunk. */
int nvl_decoder_span(struct nvl_decoder *decoder, int64_t *start, int64_t *end);
int nvl_decoder_fields(struct nvl_decoder *decoder, const struct nvl_chunk_site *site,
                       union nvtxlite_fields *fields);

/* In place of nvl_decoder_fields(), for a kind of span whose fields the whole scan ignores. */
int nvl_decoder_skip_fields(struct nvl_decoder *decoder, const struct nvl_chunk_site *site);

/* Sets what a site tells of its events: all but times, thread, label and fields. */
void nvl_decoder_describe(const struct nvl_decoder *decoder, const struct nvl_site *site,
                          struct nvtxlite_event *event);

#endif
