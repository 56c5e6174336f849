/* ending.h - how a process ended, once a full scan has run. */
#ifndef NVL_ENDING_H
#define NVL_ENDING_H

#include <nvtxlite/event.h>

#include <stdbool.h>

static inline const char *nvl_ending_name(const struct nvtxlite_process *process)
{
    static const char *const names[] = {"unknown", "exit", "signal", "exec", "vanished"};
    return process->running ? "running" : names[process->ending];
}

static inline bool nvl_ending_has_code(const struct nvtxlite_process *process)
{
    return process->ending == NVTXLITE_ENDING_EXIT || process->ending == NVTXLITE_ENDING_SIGNAL;
}

static inline bool nvl_ended_badly(const struct nvtxlite_process *process)
{
    return process->ending == NVTXLITE_ENDING_SIGNAL ||
           process->ending == NVTXLITE_ENDING_VANISHED ||
           (process->ending == NVTXLITE_ENDING_EXIT && process->ending_code);
}

#endif
