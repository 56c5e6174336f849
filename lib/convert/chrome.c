/* chrome.c - the Trace Event JSON that Chrome DevTools, Perfetto and speedscope read.
 *
 * The format has only processes and threads, so every track poses as a thread.
 *
 * A slice has a start and a duration, which viewers add as doubles. If the sum misses the end by a
 * rounding error, DevTools sees an overlap with whatever begins or ends there, and hides one of
 * the two. Such a slice is held back until the next event on its track shows whether it is
 * touched, and if so gets the duration that adds up, which rounds to the same nanosecond.
 */
#include "base/text.h"
#include "convert/export.h"
#include "convert/timeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* JavaScript would round a larger integer, so those are written as strings. */
#define EXACT_LIMIT (INT64_C(1) << 53)

struct held {
    struct nvl_buffer text; /* empty when the track holds none */
    size_t duration_at, duration_end;
    int64_t start, end; /* of the track's last slice, held or not */
    bool touched;
};

struct chrome {
    struct nvl_buffer *out;
    bool started;
    NVL_ARRAY(struct held) held; /* by track */
};

NVL_INLINE void put(struct nvl_buffer *out, const char *text)
{
    size_t size = strlen(text);
    if (nvl_buffer_reserve(out, size)) {
        memcpy(out->data + out->size, text, size);
        out->size += size;
    }
}

/* With printf, numbers would be most of the cost of an export. */
static void put_decimal(struct nvl_buffer *out, uint64_t value, int decimals)
{
    char digits[24], *end = digits + sizeof digits, *at = end;
    for (int place = 0; value || place <= decimals; place++, value /= 10) {
        if (place && place == decimals)
            *--at = '.';
        *--at = (char)('0' + value % 10);
    }
    nvl_buffer_append(out, at, (size_t)(end - at));
}

/* Leaves the object open. */
static void open_event(struct chrome *chrome, struct nvl_buffer *out, char phase,
                       const struct nvl_track *track, const char *name)
{
    if (chrome->started)
        put(out, ",");
    chrome->started = true;
    put(out, "\n{\"ph\":\"");
    nvl_buffer_append(out, &phase, 1);
    put(out, "\",\"pid\":");
    put_decimal(out, track->pid, 0);
    put(out, ",\"tid\":");
    put_decimal(out, track->tid, 0);
    put(out, ",\"name\":");
    nvl_text_json(out, name);
}

static void put_time(struct nvl_buffer *out, const char *category, int64_t nanoseconds)
{
    put(out, ",\"cat\":");
    nvl_text_json(out, category);
    put(out, ",\"ts\":");
    put_decimal(out, nanoseconds, 3);
}

static void put_value(struct nvl_buffer *out, const struct nvl_arg *arg)
{
    char color[8];
    switch (arg->type) {
    case NVL_ARG_UNSIGNED:
        if (arg->number <= EXACT_LIMIT)
            put_decimal(out, arg->number, 0);
        else
            nvl_buffer_printf(out, "\"%" PRIu64 "\"", arg->number);
        break;
    case NVL_ARG_SIGNED:
        if (arg->integer >= -EXACT_LIMIT && arg->integer <= EXACT_LIMIT)
            nvl_buffer_printf(out, "%" PRId64, arg->integer);
        else
            nvl_buffer_printf(out, "\"%" PRId64 "\"", arg->integer);
        break;
    case NVL_ARG_REAL:
        if (isfinite(arg->real))
            nvl_buffer_printf(out, "%.17g", arg->real);
        else
            nvl_text_json(out, isnan(arg->real) ? "NaN" : arg->real > 0 ? "Infinity" : "-Infinity");
        break;
    case NVL_ARG_TRUE:
        put(out, "true");
        break;
    case NVL_ARG_TEXT:
        nvl_text_json(out, arg->text);
        break;
    case NVL_ARG_COLOR:
        nvl_spell_color(color, arg->number);
        nvl_text_json(out, color);
        break;
    }
}

static void close_with_args(struct nvl_buffer *out, const struct nvl_arg *args, size_t count)
{
    put(out, ",\"args\":{");
    for (size_t i = 0; i < count; i++) {
        if (i)
            put(out, ",");
        nvl_text_json(out, args[i].name);
        put(out, ":");
        put_value(out, &args[i]);
    }
    put(out, "}}");
}

static void put_metadata(struct chrome *chrome, const struct nvl_track *track, const char *name,
                         const struct nvl_arg *args, size_t count)
{
    open_event(chrome, chrome->out, 'M', track, name);
    put_time(chrome->out, "__metadata", 0);
    close_with_args(chrome->out, args, count);
}

static void put_track(void *context, const struct nvl_track *track)
{
    struct chrome *chrome = context;
    const struct held *held = NVL_ARRAY_AT(chrome->held, track->number);
    if (!held)
        chrome->out->failed = true;
    struct nvl_arg args[5] = {
        {"name", NVL_ARG_TEXT, .text = track->name},
        {"real_id", NVL_ARG_SIGNED, .integer = track->real_id},
        {"real_name", NVL_ARG_TEXT, .text = track->real_name ? track->real_name : ""},
    };
    size_t count = 3;
    if (track->process) {
        args[count++] = (struct nvl_arg){"host", NVL_ARG_TEXT, .text = track->process->host};
        args[count++] = (struct nvl_arg){"rank", NVL_ARG_SIGNED, .integer = track->process->rank};
    }
    if (track->type == NVL_TRACK_PROCESS) {
        put_metadata(chrome, track, "process_name", args, count);
        return;
    }
    if (track->type == NVL_TRACK_COUNTER)
        return;
    args[count++] =
        (struct nvl_arg){"holds", NVL_ARG_TEXT, .text = nvl_track_holds_name(track->holds)};
    put_metadata(chrome, track, "thread_name", args, count);
    put_metadata(chrome, track, "thread_sort_index",
                 &(struct nvl_arg){"sort_index", NVL_ARG_UNSIGNED, .number = track->order}, 1);
}

static double microseconds(int64_t nanoseconds)
{
    return (double)nanoseconds / 1000;
}

static void release(struct nvl_buffer *out, struct held *held, bool touched)
{
    struct nvl_buffer *text = &held->text;
    out->failed |= text->failed;
    if (!text->size)
        return;
    size_t done = 0;
    if (touched || held->touched) {
        nvl_buffer_append(out, text->data, held->duration_at);
        nvl_buffer_printf(out, "%.17g", microseconds(held->end) - microseconds(held->start));
        done = held->duration_end;
    }
    nvl_buffer_append(out, text->data + done, text->size - done);
    text->size = 0;
}

/* Something happens on the track at `time`. Returns NULL if memory has run out. */
static struct held *advance(struct chrome *chrome, const struct nvl_track *track, int64_t time)
{
    if (track->number >= chrome->held.count)
        return NULL;
    struct held *held = &chrome->held.items[track->number];
    release(chrome->out, held, held->end == time);
    return held;
}

static void put_begin(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    advance(context, track, item->start);
}

static void put_slice(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    struct chrome *chrome = context;
    struct held *held = advance(chrome, track, item->end);
    if (!held)
        return;
    held->touched = held->end == item->end;
    held->start = item->start;
    held->end = item->end;
    bool adds_up = microseconds(item->start) + microseconds(item->end - item->start) ==
                   microseconds(item->end);
    struct nvl_buffer *out = adds_up ? chrome->out : &held->text;
    open_event(chrome, out, 'X', track, item->name);
    put_time(out, item->category, item->start);
    put(out, ",\"dur\":");
    held->duration_at = out->size;
    put_decimal(out, item->end - item->start, 3);
    held->duration_end = out->size;
    close_with_args(out, item->args, item->arg_count);

    /* Each end of an arrow binds to the slice that encloses its time. */
    bool leaving = item->arrows.way == NVL_ARROWS_LEAVE;
    for (uint64_t i = 0; i < item->arrows.count; i++) {
        open_event(chrome, out, leaving ? 's' : 'f', track, "launch");
        put_time(out, "launch", item->start);
        put(out, leaving ? ",\"id\":" : ",\"bp\":\"e\",\"id\":");
        put_decimal(out, item->arrows.first + i, 0);
        put(out, "}");
    }
}

static void put_instant(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    struct chrome *chrome = context;
    advance(chrome, track, item->start);
    /* DevTools knows only the capital, and every other reader accepts both. */
    open_event(chrome, chrome->out, 'I', track, item->name);
    put_time(chrome->out, item->category, item->start);
    put(chrome->out, ",\"s\":\"t\"");
    close_with_args(chrome->out, item->args, item->arg_count);
}

/* A counter belongs to its process and is known by its name. Its value cannot be a string. */
static void put_sample(void *context, const struct nvl_track *track, const struct nvl_item *item)
{
    struct chrome *chrome = context;
    struct nvl_arg value = item->args[0];
    if (value.type != NVL_ARG_REAL)
        value.real = value.type == NVL_ARG_SIGNED ? (double)value.integer : (double)value.number;
    value.type = NVL_ARG_REAL;
    open_event(chrome, chrome->out, 'C', &(struct nvl_track){.pid = track->pid}, track->name);
    put_time(chrome->out, item->category, item->start);
    close_with_args(chrome->out, &value, 1);
}

static int write_chrome(struct nvtxlite_trace *trace, struct nvl_output *output,
                        struct nvtxlite_error *error)
{
    struct chrome chrome = {&output->buffer};
    struct nvl_timeline_format format = {&chrome,   output,      put_track, put_begin,
                                         put_slice, put_instant, put_sample};
    int64_t origin = 0;
    put(chrome.out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");
    int status = nvl_timeline_write(trace, &format, &origin, error);
    for (size_t i = 0; i < chrome.held.count; i++) {
        release(chrome.out, &chrome.held.items[i], false);
        nvl_buffer_free(&chrome.held.items[i].text);
    }
    free(chrome.held.items);
    nvl_buffer_printf(chrome.out,
                      "\n],\"otherData\":{\"version\":\"nvtxlite " NVL_VERSION
                      "\",\"origin_ns\":\"%" PRId64 "\"}}\n",
                      origin);
    return status;
}

const struct nvl_exporter nvl_chrome_exporter = {"chrome", ".json", false, write_chrome};
