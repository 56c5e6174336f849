#include "shm/control.h"

#include "base/futex.h"
#include "base/schema.h"
#include "shm/names.h"
#include "shm/options.h"
#include "shm/ring.h"
#include "trace/note_texts.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define FLUSH_PATIENCE (5 * NVL_SECOND)

static void note_stop(const struct nvl_arena *arena)
{
    bool first = nvl_note_post(arena, NVL_FILTER_SOURCE, NVTXLITE_INFO, NVL_STOP_NOTE);
    atomic_compare_exchange_strong(&arena->header->stop_note, &(uint32_t){NVL_STOP_FORGOTTEN},
                                   first ? NVL_STOP_TOLD : NVL_STOP_DUE);
}

/* Says in the trace what an option leaves out. */
static void note_option(const struct nvl_arena *arena, const char *option, const char *before,
                        const char *after)
{
    char text[400];
    if (!nvl_option_on(option))
        return;
    snprintf(text, sizeof text, "%s%.300s%s", before, nvl_option(option), after);
    nvl_note_post(arena, NVL_FILTER_SOURCE, NVTXLITE_INFO, text);
}

static void begin_duration(const struct nvl_arena *arena)
{
    struct nvl_control *control = &arena->header->control;
    int64_t duration = control->duration ? atomic_exchange(&control->duration, 0) : 0;
    if (duration > 0 && duration < NVL_MAX_TIME) {
        control->stop_at = nvl_clock_now() + duration;
        nvl_futex_signal(&arena->header->bell);
    }
}

static void log_turn(const struct nvl_arena *arena)
{
    struct nvl_watching *watching = &arena->header->watching;
    if (watching->state == NVL_WATCHED)
        watching->turns[watching->turn_count++ % NVL_MAX_TURNS] =
            2 * nvl_clock_now() + !nvl_control_off(&arena->header->control);
}

/* Returns whether recording is to begin stopped. */
static bool set_timers(struct nvl_control *control)
{
    int64_t delay = nvl_option_time("delay");
    control->duration = nvl_option_time("duration");
    control->start_at = delay ? nvl_clock_now() + delay : 0;
    return delay || nvl_option_on("paused") ||
           !strcmp(nvl_option("capture-range"), NVL_PROFILER_API);
}

void nvl_control_init(const struct nvl_arena *arena)
{
    struct nvl_control *control = &arena->header->control;
    const char *range = nvl_option("capture-range");
    if (*range && strcmp(range, NVL_PROFILER_API) != 0) {
        control->wanted = nvl_name_intern(arena, range, strlen(range), NVL_TIER_NOTE);
        note_option(arena, "capture-range", "all outside '", "' (other ranges are clipped to it)");
    }
    control->shortest = nvl_option_time("min-duration");
    if (arena->header->spooled)
        control->stopped = 1;
    else if (set_timers(control))
        nvl_control_stop(arena);
    if (!nvl_control_off(control))
        begin_duration(arena);
    note_option(arena, "include-domain", "domains other than '", "'");
    note_option(arena, "exclude-domain", "domains '", "'");
    note_option(arena, "include", "names other than '", "'");
    note_option(arena, "exclude", "names '", "'");
    note_option(arena, "include-category", "categories other than '", "'");
    note_option(arena, "exclude-category", "categories '", "'");
    note_option(arena, "min-duration", "ranges shorter than ", "");
    note_option(arena, "every", "instances between those of --every ", "");
}

void nvl_control_start(const struct nvl_arena *arena)
{
    arena->header->control.stopped = 0;
    log_turn(arena);
    if (!nvl_control_off(&arena->header->control))
        begin_duration(arena);
}

/* Returns whether it was running. The flag is set before the rings are shut, and a thread opens its
 * ring before it reads the flag (ring_reserve.c), so no ring stays open. */
static bool stop_recording(const struct nvl_arena *arena)
{
    struct nvl_control *control = &arena->header->control;
    if (!nvl_control_off(control))
        control->edge = nvl_clock_ticks(arena->clock);
    bool running = !atomic_exchange(&control->stopped, 1);
    nvl_rings_shut(arena);
    return running;
}

void nvl_control_stop(const struct nvl_arena *arena)
{
    if (stop_recording(arena))
        note_stop(arena);
    log_turn(arena);
}

void nvl_control_open_block(const struct nvl_arena *arena)
{
    struct nvl_control *control = &arena->header->control;
    atomic_compare_exchange_strong(&arena->header->stop_note, &(uint32_t){NVL_STOP_TOLD},
                                   NVL_STOP_FORGOTTEN);
    if (!arena->header->spooled || arena->header->blocks++) {
        if (control->stopped)
            note_stop(arena);
        return;
    }
    control->instances = 0;
    if (set_timers(control))
        note_stop(arena);
    else
        nvl_control_start(arena);
    nvl_futex_signal(&arena->header->bell);
}

void nvl_control_close_block(const struct nvl_arena *arena)
{
    struct nvl_control *control = &arena->header->control;
    if (!arena->header->spooled || --arena->header->blocks)
        return;
    control->start_at = control->stop_at = control->duration = 0;
    stop_recording(arena);
    if (arena->header->blocks) /* another process opened one meanwhile */
        nvl_control_start(arena);
}

bool nvl_control_enter(const struct nvl_arena *arena, uint64_t skip, uint64_t count)
{
    struct nvl_control *control = &arena->header->control;
    if (control->stopped)
        return false;
    uint64_t instance = control->instances++;
    if (instance < skip || (count && instance - skip >= count))
        return false;
    control->windows++;
    log_turn(arena);
    begin_duration(arena);
    return true;
}

void nvl_control_exit(const struct nvl_arena *arena)
{
    struct nvl_control *control = &arena->header->control;
    if (!control->stopped)
        control->edge = nvl_clock_ticks(arena->clock);
    /* A program may end a range twice. */
    for (uint32_t open = control->windows;
         open && !atomic_compare_exchange_weak(&control->windows, &open, open - 1);)
        continue;
    log_turn(arena);
}

static bool due(_Atomic int64_t *when, int64_t now, int64_t *next)
{
    int64_t time = *when;
    if (time > now)
        *next = NVL_MIN(*next, time);
    return time && time <= now && atomic_exchange(when, 0);
}

int64_t nvl_control_tick(const struct nvl_arena *arena, int64_t now)
{
    int64_t next = INT64_MAX;
    if (due(&arena->header->control.start_at, now, &next))
        nvl_control_start(arena);
    if (due(&arena->header->control.stop_at, now, &next))
        nvl_control_stop(arena);
    return next;
}

int nvl_control_flush(const struct nvl_arena *arena, void (*meanwhile)(const struct nvl_arena *))
{
    struct nvl_arena_header *header = arena->header;
    uint32_t ticket = ++header->control.flushes_asked;
    nvl_futex_signal(&header->bell);
    nvl_futex_signal(&header->vacancy);
    for (int64_t end = nvl_clock_now() + FLUSH_PATIENCE; nvl_clock_now() < end;) {
        meanwhile(arena);
        uint32_t done = header->control.flushes_done;
        if ((int32_t)(done - ticket) >= 0 || header->closed)
            return 0;
        nvl_futex_wait(&header->control.flushes_done, done, 50 * NVL_MILLISECOND);
    }
    return -ETIMEDOUT;
}
