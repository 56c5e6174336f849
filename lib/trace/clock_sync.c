#include "trace/clock_sync.h"

#include "trace/format.h"

#include <errno.h>
#include <string.h>

/* Wall offsets of one boot differ only by what NTP has done meanwhile. Those that differ by more
 * than this are of another boot, another container or another day. */
#define SAME_BOOT INT64_C(100000000)

int64_t nvl_axis_time(const struct nvl_axis_clock *clock, int64_t time)
{
    __int128_t moved = (((__int128_t)time - clock->pivot) * clock->drift >> NVL_DRIFT_BITS) + time;
    return (int64_t)NVL_MAX(NVL_MIN(moved + clock->shift, NVL_MAX_TIME - 1), 1 - NVL_MAX_TIME);
}

static bool is_wall_offset(int64_t offset)
{
    return offset > 0 && offset < NVL_MAX_TIME / 2;
}

/* Sets *key, and *found to the clock or NULL. */
static int find(struct nvl_axis *axis, const struct nvl_axis_clock *like, uint64_t *key,
                struct nvl_axis_clock **found)
{
    const char *host = nvl_dict_intern(&axis->texts, like->host);
    uint64_t words[] = {(uintptr_t)host, like->capture, (uint64_t)like->rank,
                        like->capture ? (uint64_t)like->wall_offset : 0};
    int64_t number = host ? nvl_dict_add(&axis->keys, 0, words, sizeof words) : -ENOMEM;
    *key = (uint64_t)number;
    *found = NULL;
    for (int i = 0; i < 3 && number >= 0 && !*found; i++) {
        int64_t step = like->wall_offset / SAME_BOOT + (i == 2 ? -1 : i);
        struct nvl_axis_clock *near = nvl_map_pointer(&axis->places, *key, (uint64_t)step);
        *found = near && llabs(near->wall_offset - like->wall_offset) < SAME_BOOT ? near : NULL;
    }
    return number < 0 ? -ENOMEM : 0;
}

static struct nvl_axis_clock *find_or_add(struct nvl_axis *axis, const struct nvl_axis_clock *like)
{
    uint64_t key;
    struct nvl_axis_clock *clock;
    if (find(axis, like, &key, &clock) || clock)
        return clock;
    struct nvl_axis_clock **entry =
        (clock = malloc(sizeof *clock)) ? NVL_ARRAY_PUSH(axis->clocks) : NULL;
    if (!entry) {
        free(clock);
        return NULL;
    }
    *clock = *like;
    clock->host = nvl_dict_intern(&axis->texts, like->host);
    *entry = clock;
    uint64_t step = (uint64_t)(like->wall_offset / SAME_BOOT);
    return nvl_map_put(&axis->places, key, step, (uintptr_t)clock) ? NULL : clock;
}

/* What takes times with that wall offset to the axis. The first one known becomes the axis's. */
static int64_t shift_by_wall(struct nvl_axis *axis, int64_t wall_offset)
{
    axis->wall_offset = axis->wall_offset ? axis->wall_offset : wall_offset;
    return wall_offset ? wall_offset - axis->wall_offset : 0;
}

struct nvl_axis_clock *nvl_axis_clock(struct nvl_axis *axis, const struct nvtxlite_process *process,
                                      uint64_t capture)
{
    bool imported = !strcmp(process->clock, NVL_IMPORTED_CLOCK);
    int64_t wall_offset = is_wall_offset(process->wall_offset) ? process->wall_offset : 0;
    return find_or_add(axis, &(struct nvl_axis_clock){
                                 process->host, wall_offset, imported ? capture : 0,
                                 imported ? process->rank : 0, shift_by_wall(axis, wall_offset)});
}

int nvl_axis_note(struct nvl_axis *axis, enum nvtxlite_severity severity, const char *text)
{
    text = nvl_dict_intern(&axis->texts, text);
    struct nvtxlite_note *note = text ? NVL_ARRAY_PUSH(axis->notes) : NULL;
    if (!note)
        return -ENOMEM;
    *note = (struct nvtxlite_note){severity, NVL_AXIS_SOURCE, text};
    return 0;
}

int nvl_axis_copy(struct nvl_axis *axis, const struct nvl_axis *from)
{
    axis->wall_offset = from->wall_offset;
    for (size_t i = 0; i < from->clocks.count; i++)
        if (!find_or_add(axis, from->clocks.items[i]))
            return -ENOMEM;
    return 0;
}

void nvl_axis_save(const struct nvl_axis *axis, struct nvl_merge_metadata *metadata)
{
    nvl_merge_metadata_number(metadata, axis->wall_offset);
    nvl_merge_metadata_number(metadata, (int64_t)axis->clocks.count);
    nvl_merge_metadata_number(metadata, (int64_t)axis->notes.count);
    for (size_t i = 0; i < axis->clocks.count; i++) {
        const struct nvl_axis_clock *clock = axis->clocks.items[i];
        const int64_t numbers[] = {clock->wall_offset, (int64_t)clock->capture,
                                   clock->rank,        clock->shift,
                                   clock->pivot,       clock->drift,
                                   clock->fitted};
        nvl_merge_metadata_text(metadata, clock->host);
        for (size_t j = 0; j < NVL_COUNT(numbers); j++)
            nvl_merge_metadata_number(metadata, numbers[j]);
    }
    for (size_t i = 0; i < axis->notes.count; i++) {
        nvl_merge_metadata_number(metadata, axis->notes.items[i].severity);
        nvl_merge_metadata_text(metadata, axis->notes.items[i].text);
    }
}

static int next_clock(struct nvl_cursor *from, struct nvl_axis_clock *clock)
{
    clock->host = nvl_merge_metadata_next_text(from);
    clock->wall_offset = nvl_merge_metadata_next_number(from);
    clock->capture = (uint64_t)nvl_merge_metadata_next_number(from);
    clock->rank = nvl_merge_metadata_next_number(from);
    clock->shift = nvl_merge_metadata_next_number(from);
    clock->pivot = nvl_merge_metadata_next_number(from);
    clock->drift = nvl_merge_metadata_next_number(from);
    clock->fitted = nvl_merge_metadata_next_number(from);
    return !from->bad && (!clock->wall_offset || is_wall_offset(clock->wall_offset)) &&
                   nvl_time_valid(clock->shift) && clock->drift >= -NVL_MAX_DRIFT &&
                   clock->drift <= NVL_MAX_DRIFT
               ? 0
               : -EBADMSG;
}

/* Reads it all. A trial changes nothing but `refused`, and returns 1 if a clock is known. */
static int load(struct nvl_axis *axis, const struct nvl_cursor *sections, bool trial)
{
    struct nvl_cursor from[] = {sections[0], sections[1]};
    int64_t wall_offset = nvl_merge_metadata_next_number(from);
    int64_t clocks = nvl_merge_metadata_next_number(from),
            notes = nvl_merge_metadata_next_number(from);
    int status = !wall_offset || is_wall_offset(wall_offset) ? 0 : -EBADMSG, known = 0;
    for (int64_t i = 0; i < clocks && !status; i++) {
        uint64_t key;
        struct nvl_axis_clock clock, *found;
        if ((status = next_clock(from, &clock)) || (status = find(axis, &clock, &key, &found)))
            break;
        known |= found != NULL;
        if (!trial) {
            clock.shift += shift_by_wall(axis, wall_offset);
            status = find_or_add(axis, &clock) ? 0 : -ENOMEM;
        }
    }
    for (int64_t i = 0; i < notes && !status; i++) {
        bool warning = nvl_merge_metadata_next_number(from) != NVTXLITE_INFO;
        const char *text = nvl_merge_metadata_next_text(from);
        if (from->bad)
            status = -EBADMSG;
        else if (!trial)
            status = nvl_axis_note(axis, warning ? NVTXLITE_WARNING : NVTXLITE_INFO, text);
        else if (known)
            axis->refused |= nvl_dict_find(&axis->texts, 0, text, strlen(text)) < 0;
    }
    return status ? status : trial && known;
}

int nvl_axis_load(struct nvl_axis *axis, const struct nvl_cursor *sections)
{
    int status = load(axis, sections, true);
    axis->on |= !status;
    return status ? NVL_MIN(status, 0) : load(axis, sections, false);
}

void nvl_axis_free(struct nvl_axis *axis)
{
    for (size_t i = 0; i < axis->clocks.count; i++)
        free(axis->clocks.items[i]);
    free(axis->clocks.items);
    free(axis->notes.items);
    nvl_dict_free(&axis->texts);
    nvl_dict_free(&axis->keys);
    nvl_map_free(&axis->places);
    *axis = (struct nvl_axis){0};
}
