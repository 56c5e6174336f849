/* encoder.h - builds chunks from events, for the drainer and for the public writer.
 *
 * Select a thread, add its events, and so on for other threads; then set `line`, pack, write
 * the bytes, and call nvl_encoder_next(). A zeroed encoder is ready. Running out of memory is
 * reported once, by nvl_encoder_pack().
 */
#ifndef NVL_ENCODER_H
#define NVL_ENCODER_H

#include "base/dict.h"
#include "base/map.h"
#include "trace/nesting.h"
#include "trace/pack.h"

#include <string.h>

/* A thread, as the encoder follows it from chunk to chunk. */
struct nvl_lane {
    /* Set by the owner before the lane is first selected. */
    const struct nvtxlite_process *process;
    uint64_t serial; /* unique within the process */
    int64_t tid;
    const char *name;
    int64_t floor; /* no later instant is before this time; the encoder raises it */

    uint32_t place; /* 1 + its number in the present chunk, or 0 */
    uint64_t ticks; /* of its last instant in the present chunk */
    struct nvl_nesting nesting;
    struct nvl_buffer saved; /* between chunks: the open ranges, spelled out */
};

struct nvl_encoder {
    uint64_t job; /* goes into each process record; 0 when unknown */
    bool offline; /* it is in no recorded program, so it may use more memory for a chunk */
    struct nvl_line line;
    struct nvl_buffer sections[NVL_SECTION_LIMIT];
    struct nvl_dict strings, site_numbers;
    NVL_ARRAY(struct nvl_site) sites;
    NVL_ARRAY(uint32_t) site_hints; /* by a name's number: the site that last had it, unchecked */
    struct nvl_map processes;
    NVL_ARRAY(struct nvl_lane *) lanes;
    struct nvl_buffer values;
    struct nvl_lane *lane; /* selected */
    uint64_t run;          /* events since it was */
    uint64_t latest;       /* ticks of the chunk's last instant */
    struct nvl_chunk_header header;
    uint64_t reported_loss; /* sum of the loss events */
    size_t restated_bytes, field_bytes;
    bool failed;
    int64_t span;
    uint64_t previous[NVTXLITE_KIND_LIMIT][NVTXLITE_MAX_FIELDS];
    ZSTD_CCtx *zstd;
};

void nvl_encoder_select(struct nvl_encoder *encoder, struct nvl_lane *lane);

/* Frees a lane's memory and zeroes it. Its events so far stay in the chunk. */
void nvl_encoder_release(struct nvl_encoder *encoder, struct nvl_lane *lane);

/* These two return numbers that hold until the chunk ends. */
uint32_t nvl_encoder_string(struct nvl_encoder *encoder, const char *text, size_t size);
uint32_t nvl_encoder_site(struct nvl_encoder *encoder, const struct nvl_site *site);

/* Adds an event of the selected thread. `values` has one for each present slot, text as a
 * string's number. An instant is timed by `ticks` and a span by `start` and `end`. Returns 0, or
 * -EINVAL for a pop with no push and -E2BIG for a push too deep, which are left out. */
int nvl_encoder_put(struct nvl_encoder *encoder, uint32_t site, uint64_t ticks, int64_t start,
                    int64_t end, const uint64_t *values);

/* The same for an event that is spelled out. */
int nvl_encoder_event(struct nvl_encoder *encoder, const struct nvtxlite_event *event,
                      uint64_t ticks);

static inline bool nvl_encoder_empty(const struct nvl_encoder *encoder)
{
    return !encoder->lanes.count;
}

/* Whether it is time to end the chunk. */
bool nvl_encoder_full(const struct nvl_encoder *encoder);

/* Replaces the contents of `out` with the finished chunk. Returns 0 or a negative errno. */
int nvl_encoder_pack(struct nvl_encoder *encoder, struct nvl_buffer *out);

/* How many events are lost if this chunk is: a range counts once, where it begins. */
uint64_t nvl_encoder_at_stake(const struct nvl_encoder *encoder);

/* Begins the next chunk. If the last was not `kept`, the ranges that began in it go on as
 * placeholders. */
void nvl_encoder_next(struct nvl_encoder *encoder, bool kept);

/* Release the lanes first. */
void nvl_encoder_free(struct nvl_encoder *encoder);

/* A burst adds many instants. The caller keeps it in local variables, so its
 * loop touches the encoder only at the two ends. Between them it may ask for strings and sites,
 * add fields, and nothing else. */
struct nvl_burst {
    uint8_t *symbols, *times, *wide;
    uint64_t ticks;
    struct nvl_open *bottom, *top; /* of the open ranges that it may close */
};

/* Makes room for `count` instants. Returns false when it cannot. */
bool nvl_burst_begin(struct nvl_encoder *encoder, size_t count, struct nvl_burst *burst);
void nvl_burst_end(struct nvl_encoder *encoder, struct nvl_burst burst);

NVL_INLINE void nvl_burst_add(struct nvl_burst *burst, uint32_t site, uint64_t ticks)
{
    if (NVL_LIKELY(site < 0x80))
        *burst->symbols++ = (uint8_t)site;
    else
        burst->symbols = nvl_put_varint(burst->symbols, site);

    uint64_t delta = ticks - burst->ticks;
    if (NVL_LIKELY(delta < NVL_TIME_SMALL)) {
        *burst->times++ = (uint8_t)delta;
    } else if (delta < (NVL_TIME_MEDIUM - NVL_TIME_SMALL) << 8) {
        *burst->times++ = (uint8_t)(NVL_TIME_SMALL + (delta >> 8));
        *burst->wide++ = (uint8_t)delta;
    } else if (ticks > burst->ticks) {
        unsigned size = 8 - (unsigned)__builtin_clzll(delta) / 8;
        *burst->times++ = (uint8_t)(NVL_TIME_MEDIUM + size - 1);
        memcpy(burst->wide, &delta, 8);
        burst->wide += size;
    } else { /* the clock stepped back: time stands still until it has caught up */
        *burst->times++ = 0;
        return;
    }
    burst->ticks = ticks;
}

/* Adds the fields of an event, as for nvl_encoder_put(). For a push, returns where they are kept.
 */
uint32_t nvl_burst_fields(struct nvl_encoder *encoder, uint32_t site, const uint64_t *values);

/* After adding a push. */
NVL_INLINE void nvl_burst_open(struct nvl_burst *burst, uint32_t site, uint32_t values)
{
    *burst->top++ = (struct nvl_open){site, values, burst->ticks};
}

/* Before adding a pop. Returns false unless it ends the innermost range: use nvl_encoder_put(). */
NVL_INLINE bool nvl_burst_close(struct nvl_burst *burst, const struct nvl_site *sites,
                                uint32_t site)
{
    if (NVL_UNLIKELY(burst->top == burst->bottom ||
                     sites[burst->top[-1].site].domain != sites[site].domain))
        return false;
    burst->top--;
    return true;
}

#endif
