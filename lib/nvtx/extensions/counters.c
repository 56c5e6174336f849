/* counters.c - the counter extension. Each number in a counter's schema is a track. */
#include "base/buffer.h"
#include "base/digits.h"
#include "base/number.h"
#include "base/schema.h"
#include "base/threads.h"
#include "nvtx/extensions/registry.h"
#include "nvtx/extensions/scopes.h"
#include "nvtx/extensions/types.h"
#include "nvtx/handles.h"
#include "nvtx/objects.h"
#include "record/session.h"
#include "shm/clock.h"
#include "shm/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_TRACKS 1024 /* of one counter */
#define MAX_NAME 512

struct track {
    const struct nvl_type *type; /* NULL for a counter with no schema */
    size_t offset;
    const char *name, *unit;
    double scale; /* 1 leaves an integer an integer */
    struct nvl_scope scope;
};

struct counter {
    uint32_t domain;
    size_t size;           /* of a sample */
    uint64_t clock, scope; /* with no clock of its own, it has that of its scope */
    struct track time;     /* its type is NULL if samples hold no time */
    NVL_ARRAY(struct track) tracks;
    unsigned steps; /* taken to find them */
};

static bool add_track(struct counter *counter, struct track track, struct nvl_meaning meaning)
{
    struct nvl_scope scope = nvl_scope_of(counter->domain, meaning.scope);
    char name[2 * MAX_NAME];
    snprintf(name, sizeof name, "%s%s%s", scope.path, *scope.path ? "/" : "", track.name);
    track.name = nvl_keep_text(name);
    track.unit = meaning.unit;
    track.scope = scope;
    track.scale = meaning.scale > 0 ? meaning.scale : 1;
    if (meaning.normalized && track.type && track.type->form <= NVL_TYPE_SIGNED)
        track.scale /= (double)(UINT64_MAX >> (64 - 8 * track.type->size +
                                               (track.type->form == NVL_TYPE_SIGNED)));
    struct track *added =
        track.name && counter->tracks.count < MAX_TRACKS ? NVL_ARRAY_PUSH(counter->tracks) : NULL;
    if (added)
        *added = track;
    return added;
}

static struct nvl_meaning refine(struct nvl_meaning outer, struct nvl_meaning own)
{
    return (struct nvl_meaning){
        own.scope ? own.scope : outer.scope, own.clock ? own.clock : outer.clock,
        own.unit ? own.unit : outer.unit, own.scale > 0 ? own.scale : outer.scale,
        own.normalized || outer.normalized};
}

/* Finds the numbers that lie at a fixed place in `whole`. Returns false past the limit. */
static bool add_tracks(struct counter *counter, struct track whole, struct nvl_meaning meaning)
{
    if (++counter->steps > 16 * MAX_TRACKS)
        return false;
    if (!whole.type || whole.type->form <= NVL_TYPE_BFLOAT)
        return add_track(counter, whole, meaning);
    for (unsigned i = 0; whole.type->form == NVL_TYPE_STRUCT && i < whole.type->count; i++) {
        const struct nvl_entry *entry = &whole.type->entries[i];
        if (!entry->type || entry->offset == NVL_VARIES || entry->size == NVL_VARIES ||
            entry->flags & NVL_ENTRY_INDIRECT)
            continue;
        struct track part = {entry->type, whole.offset + entry->offset};
        if (entry->flags & NVL_ENTRY_TIMESTAMP && entry->type->form <= NVL_TYPE_SIGNED) {
            counter->time = part;
            counter->clock = refine(meaning, entry->meaning).clock;
            continue;
        }
        bool shown = !(entry->flags & NVL_ENTRY_HIDDEN) &&
                     (entry->type->form <= NVL_TYPE_BFLOAT || entry->type->form == NVL_TYPE_STRUCT);
        for (size_t k = 0; shown && k < (entry->shape ? entry->detail : 1); k++) {
            char name[MAX_NAME], index[32] = "";
            if (entry->shape)
                snprintf(index, sizeof index, "[%zu]", k);
            snprintf(name, sizeof name, "%s.%s%s", whole.name, entry->name, index);
            part.name = name;
            if (!add_tracks(counter, part, refine(meaning, entry->meaning)))
                return false;
            part.offset += entry->type->size;
        }
    }
    return true;
}

uint64_t nvl_CounterRegister(nvtxDomainHandle_t domain, const struct nvl_abi_counter *given)
{
    if (!given || given->size < offsetof(struct nvl_abi_counter, id))
        return 0;
    int saved = errno;
    const char *name = given->name ? given->name : "counter";
    const struct nvl_type *type = nvl_type_of(nvl_domain_of(domain), given->schema);
    struct nvl_meaning meaning = {.scope = given->scope};
    nvl_meaning_read(&meaning, given->semantics);
    struct counter counter = {nvl_domain_of(domain), type ? type->size : 0, meaning.clock,
                              meaning.scope};
    uint64_t id = 0;
    if ((!type && given->schema) || !add_tracks(&counter, (struct track){type, 0, name}, meaning) ||
        !counter.tracks.count) {
        nvl_note("nvtx", NVTXLITE_WARNING,
                 "the counter '%.100s' was refused: its schema must be registered in its domain, "
                 "and hold 1 to %d numbers at fixed offsets",
                 name, MAX_TRACKS);
    } else {
        id = nvl_register(NVL_SPACE_COUNTERS, counter.domain,
                          given->size >= sizeof *given ? given->id : 0, &counter, sizeof counter);
    }
    if (!id)
        free(counter.tracks.items);
    errno = saved;
    return id;
}

static const struct counter *counter_of(nvtxDomainHandle_t domain, uint64_t id)
{
    const struct counter *counter = nvl_registered(NVL_SPACE_COUNTERS, nvl_domain_of(domain), id);
    if (!counter)
        NVL_MISUSE("samples of counter %" PRIu64 " are left out; register it in their domain", id);
    return counter;
}

static const char *name_for_thread(char out[3 * MAX_NAME], const char *name)
{
    nvl_put_digits(stpcpy(stpcpy(out, name), ", thread "), (unsigned)nvl_tid(), 10);
    return out;
}

static void record(const struct counter *counter, const struct track *track,
                   enum nvtxlite_payload_type type, uint64_t bits, int64_t time)
{
    struct nvtxlite_field value;
    if (track->scale != 1 && nvl_number_of(type, bits, &value)) {
        type = NVTXLITE_PAYLOAD_DOUBLE;
        bits = nvl_real_bits((double)nvl_number_value(&value) * track->scale);
    }
    char room[3 * MAX_NAME];
    struct nvl_pending_event pending = {
        .payload_type = type, .domain = counter->domain, .start = time};
    pending.name = nvl_name_id(&nvl_session.arena, track->name);
    if (track->scope.per_thread || pending.name == NVL_NO_NAME)
        nvl_set_name(&pending,
                     track->scope.per_thread ? name_for_thread(room, track->name) : track->name);
    nvl_emit_sample(pending, bits, track->unit, track->scope.gpu);
}

static bool holds(const struct track *track, size_t size)
{
    if (track->type && track->offset + track->type->size <= size)
        return true;
    NVL_MISUSE("a counter's sample is smaller than its schema says, or it has no schema, so some "
               "of its values are left out; check the size that is passed with it");
    return false;
}

static void record_all(const struct counter *counter, const char *data, size_t size, int64_t time)
{
    for (size_t i = 0; i < counter->tracks.count; i++) {
        const struct track *track = &counter->tracks.items[i];
        if (!holds(track, size))
            continue;
        const struct nvl_type *type = track->type;
        if (type->form >= NVL_TYPE_REAL)
            record(counter, track, NVTXLITE_PAYLOAD_DOUBLE,
                   nvl_real_bits(nvl_read_real(type, data + track->offset)), time);
        else
            record(counter, track,
                   type->form == NVL_TYPE_SIGNED ? NVTXLITE_PAYLOAD_I64 : NVTXLITE_PAYLOAD_U64,
                   nvl_read_integer(type, data + track->offset), time);
    }
}

static void record_first(const struct counter *counter, enum nvtxlite_payload_type type,
                         uint64_t bits)
{
    if (counter)
        record(counter, counter->tracks.items, type, bits, nvl_clock_now());
}

void nvl_CounterSampleInt64(nvtxDomainHandle_t domain, uint64_t id, int64_t value)
{
    record_first(counter_of(domain, id), NVTXLITE_PAYLOAD_I64, (uint64_t)value);
}

void nvl_CounterSampleFloat64(nvtxDomainHandle_t domain, uint64_t id, double value)
{
    record_first(counter_of(domain, id), NVTXLITE_PAYLOAD_DOUBLE, nvl_real_bits(value));
}

void nvl_CounterSample(nvtxDomainHandle_t domain, uint64_t id, const void *data, size_t size)
{
    const struct counter *counter = counter_of(domain, id);
    if (counter && data)
        record_all(counter, data, size == SIZE_MAX ? counter->size : size, nvl_clock_now());
}

/* A track keeps its last value, so a sample that is unchanged or unavailable adds nothing. */
void nvl_CounterSampleNoValue(nvtxDomainHandle_t domain, uint64_t id, uint8_t reason)
{
    const struct counter *counter = counter_of(domain, id);
    int64_t now = nvl_clock_now();
    for (size_t i = 0; counter && reason == NVL_SAMPLE_ZERO && i < counter->tracks.count; i++)
        record(counter, &counter->tracks.items[i], NVTXLITE_PAYLOAD_I64, 0, now);
}

/* Sets *time to that of a sample, on the program's clock. */
static bool time_in_batch(const struct counter *counter, const struct nvl_abi_counter_batch *batch,
                          size_t index, uint64_t *time)
{
    size_t given = batch->times ? batch->times_size / sizeof *batch->times : 0;
    enum nvl_abi_timing timing = batch->flags >> 32 & 3;
    if (timing && given >= 2) {
        size_t last = batch->size / counter->size - 1;
        uint64_t steps = timing == NVL_TIMING_LAST_AND_INTERVAL ? index - last : index;
        *time = (uint64_t)batch->times[0] + steps * (uint64_t)batch->times[1];
    } else if (!timing && index < given) {
        *time = (uint64_t)batch->times[index];
    } else if (counter->time.type && holds(&counter->time, counter->size)) {
        const char *sample = (const char *)batch->samples + index * counter->size;
        *time = nvl_read_integer(counter->time.type, sample + counter->time.offset);
    } else {
        return false;
    }
    return true;
}

void nvl_CounterBatchSubmit(nvtxDomainHandle_t domain, const struct nvl_abi_counter_batch *batch)
{
    const struct counter *counter = batch ? counter_of(domain, batch->counter) : NULL;
    if (!counter || !batch->samples)
        return;
    if (!counter->size || counter->size == NVL_VARIES || batch->size % counter->size)
        NVL_MISUSE(
            "a batch of counter samples is no whole number of samples, so some are left out; "
            "give the counter a static schema, and check the size of the batch");
    int64_t offset = 0;
    uint64_t clock =
        counter->clock ? counter->clock : nvl_scope_of(counter->domain, counter->scope).clock;
    bool readable = nvl_clock_offset(counter->domain, clock, &offset);
    size_t count = counter->size && batch->size != SIZE_MAX ? batch->size / counter->size : 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t theirs;
        bool timed = readable && time_in_batch(counter, batch, i, &theirs);
        int64_t time = timed ? (int64_t)(theirs + (uint64_t)offset) : 0;
        if (time <= 0 || !nvl_time_valid(time)) {
            time = 0;
            NVL_MISUSE("some counter samples have no time on a clock that is known here, so "
                       "timelines leave them out; stamp them with nvtxTimestampGet()");
        }
        record_all(counter, (const char *)batch->samples + i * counter->size, counter->size, time);
    }
}
