/* perfetto.c - Perfetto's protobuf format, as track events on one packet sequence.
 *
 * Perfetto sorts packets by time and keeps the order of the file among equal times, so slices
 * nest there as they do in the calls made here.
 */
#include "base/map.h"
#include "base/text.h"
#include "export/export.h"
#include "export/timeline/timeline.h"

#include <endian.h>
#include <string.h>

/* Field numbers, from protos/perfetto/trace. */
enum {
    TRACE_PACKET = 1
};
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK = 60,
};
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    TRACK_RANK = 12,
    TRACK_PROCESS_ORDERING = 19,
};
enum {
    PROCESS_PID = 1,
    PROCESS_NAME = 6
};
enum {
    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5
};
enum {
    EVENT_CATEGORY_IID = 3,
    EVENT_ARG = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_IID = 10,
    EVENT_TRACK = 11,
    EVENT_INTEGER = 30,
    EVENT_REAL = 44,
    EVENT_FLOW = 47,
    EVENT_FLOW_END = 48,
};
enum {
    ARG_NAME_IID = 1,
    ARG_BOOL = 2,
    ARG_UINT = 3,
    ARG_INT = 4,
    ARG_DOUBLE = 5,
    ARG_STRING = 6,
    ARG_STRING_IID = 17,
};
enum {
    INTERNED_CATEGORY = 1,
    INTERNED_NAME = 2,
    INTERNED_ARG_NAME = 3,
    INTERNED_ARG_STRING = 29
};
enum {
    ENTRY_IID = 1,
    ENTRY_TEXT = 2
};

enum {
    SEQUENCE_STATE_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2
};
enum event_type {
    SLICE_BEGIN = 1,
    SLICE_END = 2,
    INSTANT = 3,
    COUNTER = 4,
};
enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_LENGTH = 2
};

/* A longer argument, such as a stack, is stored once. */
#define INLINE_TEXT_LIMIT 32

struct perfetto {
    struct nvl_buffer *out;
    struct nvl_buffer interned; /* entries that the current packet introduces */
    struct nvl_map iids;        /* (address of a text, table) -> id */
    bool ranked;                /* it has asked for processes in the order of their ranks */
};

NVL_INLINE void put_number(struct nvl_buffer *out, unsigned field, uint64_t value)
{
    if (nvl_buffer_reserve(out, 12)) {
        uint8_t *at = nvl_put_varint(out->data + out->size, field << 3 | WIRE_VARINT);
        out->size = (size_t)(nvl_put_varint(at, value) - out->data);
    }
}

static void put_fixed(struct nvl_buffer *out, unsigned field, uint64_t bits)
{
    bits = htole64(bits);
    nvl_buffer_varint(out, field << 3 | WIRE_FIXED64);
    nvl_buffer_append(out, &bits, sizeof bits);
}

/* Leaves one byte for the length, and returns where the content starts. */
NVL_INLINE size_t open_field(struct nvl_buffer *out, unsigned field)
{
    nvl_buffer_varint(out, field << 3 | WIRE_LENGTH);
    nvl_buffer_varint(out, 0);
    return out->size;
}

NVL_INLINE void close_field(struct nvl_buffer *out, size_t start)
{
    size_t size = out->size - start;
    if (!nvl_buffer_reserve(out, 10) || out->failed)
        return;
    if (size >= 0x80) {
        size_t extra = (size_t)(63 - __builtin_clzll(size)) / 7;
        memmove(out->data + start + extra, out->data + start, size);
        out->size += extra;
    }
    nvl_put_varint(out->data + start - 1, size);
}

static void put_text(struct nvl_buffer *out, unsigned field, const char *text)
{
    size_t start = open_field(out, field);
    nvl_text_utf8(out, text);
    close_field(out, start);
}

static uint64_t intern(struct perfetto *perfetto, unsigned table, const char *text)
{
    uint64_t iid = nvl_map_get(&perfetto->iids, (uintptr_t)text, table);
    if (iid)
        return iid;
    iid = perfetto->iids.count + 1;
    size_t entry = open_field(&perfetto->interned, table);
    put_number(&perfetto->interned, ENTRY_IID, iid);
    put_text(&perfetto->interned, ENTRY_TEXT, text);
    close_field(&perfetto->interned, entry);
    if (nvl_map_put(&perfetto->iids, (uintptr_t)text, table, iid) || perfetto->interned.failed)
        perfetto->out->failed = true;
    return iid;
}

static size_t open_packet(struct nvl_buffer *out)
{
    size_t packet = open_field(out, TRACE_PACKET);
    put_number(out, PACKET_SEQUENCE_ID, 1);
    return packet;
}

/* Perfetto heeds the ranks of processes only if its root track, number 0, says so. */
static void order_by_rank(struct perfetto *perfetto)
{
    const uint64_t explicitly = 1;
    size_t packet = open_packet(perfetto->out);
    size_t descriptor = open_field(perfetto->out, PACKET_TRACK);
    put_number(perfetto->out, TRACK_UUID, 0);
    put_number(perfetto->out, TRACK_PROCESS_ORDERING, explicitly);
    close_field(perfetto->out, descriptor);
    close_field(perfetto->out, packet);
    perfetto->ranked = true;
}

static void put_track(void *context, const struct nvl_track *track)
{
    struct perfetto *perfetto = context;
    struct nvl_buffer *out = perfetto->out;
    if (!perfetto->ranked && nvl_track_rank(track) != NVL_NO_RANK)
        order_by_rank(perfetto);
    size_t packet = open_packet(out);
    size_t descriptor = open_field(out, PACKET_TRACK);
    put_number(out, TRACK_UUID, track->number);
    if (track->parent)
        put_number(out, TRACK_PARENT, track->parent);
    if (track->type == NVL_TRACK_PROCESS) {
        size_t process = open_field(out, TRACK_PROCESS);
        put_number(out, PROCESS_PID, track->pid);
        put_text(out, PROCESS_NAME, track->name);
        close_field(out, process);
        put_number(out, TRACK_RANK, nvl_track_rank(track));
    } else if (track->type == NVL_TRACK_THREAD) {
        size_t thread = open_field(out, TRACK_THREAD);
        put_number(out, THREAD_PID, track->pid);
        put_number(out, THREAD_TID, track->tid);
        put_text(out, THREAD_NAME, track->name);
        close_field(out, thread);
    } else {
        /* Perfetto shows lanes as one track, because their names and parents are equal. */
        put_text(out, TRACK_NAME, track->name);
    }
    if (track->type == NVL_TRACK_COUNTER)
        close_field(out, open_field(out, TRACK_COUNTER));
    close_field(out, descriptor);
    close_field(out, packet);
}

static void put_arg(struct perfetto *perfetto, const struct nvl_arg *arg)
{
    struct nvl_buffer *out = perfetto->out;
    char color[8];
    size_t start = open_field(out, EVENT_ARG);
    put_number(out, ARG_NAME_IID, intern(perfetto, INTERNED_ARG_NAME, arg->name));
    switch (arg->type) {
    case NVL_ARG_UNSIGNED:
        put_number(out, ARG_UINT, arg->number);
        break;
    case NVL_ARG_SIGNED:
        put_number(out, ARG_INT, arg->number);
        break;
    case NVL_ARG_REAL:
        put_fixed(out, ARG_DOUBLE, arg->number);
        break;
    case NVL_ARG_TRUE:
        put_number(out, ARG_BOOL, 1);
        break;
    case NVL_ARG_TEXT:
        if (strnlen(arg->text, INLINE_TEXT_LIMIT) < INLINE_TEXT_LIMIT)
            put_text(out, ARG_STRING, arg->text);
        else
            put_number(out, ARG_STRING_IID, intern(perfetto, INTERNED_ARG_STRING, arg->text));
        break;
    case NVL_ARG_COLOR:
        nvl_spell_color(color, arg->number);
        put_text(out, ARG_STRING, color);
        break;
    }
    close_field(out, start);
}

/* Perfetto adds the arguments of an end to its slice. */
NVL_INLINE void put_event(struct perfetto *perfetto, enum event_type type,
                          const struct nvl_track *track, const struct nvl_item *item)
{
    struct nvl_buffer *out = perfetto->out;
    size_t packet = open_packet(out);
    put_number(out, PACKET_TIMESTAMP, type == SLICE_END ? item->end : item->start);
    put_number(out, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);

    size_t event = open_field(out, PACKET_EVENT);
    put_number(out, EVENT_TYPE, type);
    put_number(out, EVENT_TRACK, track->number);
    if (type != SLICE_END) {
        put_number(out, EVENT_NAME_IID, intern(perfetto, INTERNED_NAME, item->name));
        put_number(out, EVENT_CATEGORY_IID, intern(perfetto, INTERNED_CATEGORY, item->category));
        /* Perfetto drops a flow that is ended before it has begun. */
        unsigned flow = item->arrows.way == NVL_ARROWS_ARRIVE ? EVENT_FLOW_END : EVENT_FLOW;
        for (uint64_t i = 0; i < item->arrows.count; i++)
            put_fixed(out, flow, item->arrows.first + i);
    }
    for (size_t i = 0; type != SLICE_BEGIN && i < item->arg_count; i++)
        put_arg(perfetto, &item->args[i]);
    close_field(out, event);

    if (perfetto->interned.size) {
        size_t interned = open_field(out, PACKET_INTERNED);
        nvl_buffer_append(out, perfetto->interned.data, perfetto->interned.size);
        close_field(out, interned);
        nvl_buffer_clear(&perfetto->interned);
    }
    close_field(out, packet);
}

static void put_begin(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    put_event(context, SLICE_BEGIN, track, item);
}

static void put_end(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    put_event(context, SLICE_END, track, item);
}

static void put_instant(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    put_event(context, INSTANT, track, item);
}

static void put_sample(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    struct nvl_buffer *out = ((struct perfetto *)context)->out;
    struct nvl_arg value = item->args[0];
    if (value.type == NVL_ARG_UNSIGNED && value.number > INT64_MAX)
        value = (struct nvl_arg){.type = NVL_ARG_REAL, .real = (double)value.number};
    size_t packet = open_packet(out);
    put_number(out, PACKET_TIMESTAMP, item->start);
    size_t event = open_field(out, PACKET_EVENT);
    put_number(out, EVENT_TYPE, COUNTER);
    put_number(out, EVENT_TRACK, track->number);
    if (value.type == NVL_ARG_REAL)
        put_fixed(out, EVENT_REAL, value.number);
    else
        put_number(out, EVENT_INTEGER, value.number);
    close_field(out, event);
    close_field(out, packet);
}

int nvl_export_perfetto(struct nvtxlite_trace *trace, struct nvl_output *output,
                        struct nvtxlite_error *error)
{
    struct perfetto perfetto = {&output->buffer};
    size_t packet = open_packet(perfetto.out);
    put_number(perfetto.out, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
    close_field(perfetto.out, packet);

    struct nvl_timeline_format format = {&perfetto, output,      put_track, put_begin,
                                         put_end,   put_instant, put_sample};
    int status = nvl_timeline_write(trace, &format, NULL, error);
    nvl_buffer_free(&perfetto.interned);
    nvl_map_free(&perfetto.iids);
    return status;
}
