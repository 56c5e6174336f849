/* windows.h - when the capture was recording, for judging events after the fact. */
#ifndef NVL_SAMPLER_WINDOWS_H
#define NVL_SAMPLER_WINDOWS_H

#include "base/buffer.h"
#include "shm/layout.h"

struct nvl_window {
    int64_t start, end; /* an open one ends at INT64_MAX */
};

struct nvl_windows {
    NVL_ARRAY(struct nvl_window) all; /* in order */
    uint64_t turns_read;
};

void nvl_windows_turn(struct nvl_windows *windows, int64_t time, bool on);

/* Takes in the new turns. Returns false if some were overwritten; the time that they covered then
 * counts as stopped, from `known` on. */
bool nvl_windows_update(struct nvl_windows *windows, struct nvl_watching *watching, int64_t known);

/* The index of the first window that ends after `time`. */
size_t nvl_windows_after(const struct nvl_windows *windows, int64_t time);

static inline bool nvl_windows_hold(const struct nvl_windows *windows, int64_t time)
{
    size_t index = nvl_windows_after(windows, time);
    return index < windows->all.count && windows->all.items[index].start <= time;
}

#endif
