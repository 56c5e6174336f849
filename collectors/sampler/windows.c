#include "windows.h"

#include "base/search.h"

void nvl_windows_turn(struct nvl_windows *windows, int64_t time, bool on)
{
    struct nvl_window *last =
        windows->all.count ? &windows->all.items[windows->all.count - 1] : NULL;
    bool open = last && last->end == INT64_MAX;
    if (open && !on)
        last->end = NVL_MAX(time, last->start);
    if (!open && on) {
        struct nvl_window window = {last ? NVL_MAX(time, last->end) : time, INT64_MAX};
        if ((last = NVL_ARRAY_PUSH(windows->all)))
            *last = window;
    }
}

bool nvl_windows_update(struct nvl_windows *windows, struct nvl_watching *watching, int64_t known)
{
    uint64_t count = watching->turn_count;
    bool whole = count - windows->turns_read <= NVL_MAX_TURNS;
    if (!whole) {
        nvl_windows_turn(windows, known, false);
        windows->turns_read = count - NVL_MAX_TURNS / 2; /* well behind those being written */
    }
    for (; windows->turns_read != count; windows->turns_read++) {
        int64_t turn = atomic_exchange(&watching->turns[windows->turns_read % NVL_MAX_TURNS], 0);
        /* The last may be about to be stored. An earlier gap is passed, in case its writer died. */
        if (!turn && windows->turns_read + 1 == count)
            break;
        if (turn)
            nvl_windows_turn(windows, turn / 2, turn & 1);
    }
    return whole;
}

size_t nvl_windows_after(const struct nvl_windows *windows, int64_t time)
{
    return NVL_PARTITION_POINT(i, 0, windows->all.count, windows->all.items[i].end <= time);
}
