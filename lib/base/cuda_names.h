/* cuda_names.h - how CUDA's calls, copies and waits are spelled in a trace, recorded or imported.
 */
#ifndef NVL_CUDA_NAMES_H
#define NVL_CUDA_NAMES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A runtime name ends with the release that brought it, as in cudaMalloc_v3020, and this leaves
 * that out. The _v2 of cuMemAlloc_v2 is part of the function's name. */
static inline size_t nvl_call_name_length(const char *name)
{
    const char *suffix = strrchr(name, '_');
    bool release = suffix && suffix[1] == 'v' && strspn(suffix + 2, "0123456789") >= 4;
    return release ? (size_t)(suffix - name) : strlen(name);
}

#define NVL_COPY_KINDS 14
#define NVL_MEMORY_KINDS 8
#define NVL_SYNC_TYPES 5
#define NVL_OVERHEAD_TYPES 10

/* The overhead of a launch that had to wait for the GPU to work off earlier ones. */
#define NVL_COMMAND_BUFFER_FULL "Command Buffer Full"

/* By enum nvtxlite_copy_kind, as nsys spells it. */
static inline const char *nvl_copy_name(uint64_t kind)
{
    static const char *const names[NVL_COPY_KINDS] = {"Unknown",
                                                      "Host-to-Device",
                                                      "Device-to-Host",
                                                      "Host-to-Array",
                                                      "Array-to-Host",
                                                      "Array-to-Array",
                                                      "Array-to-Device",
                                                      "Device-to-Array",
                                                      "Device-to-Device",
                                                      "Host-to-Host",
                                                      "Peer-to-Peer",
                                                      "Unified Host-to-Device",
                                                      "Unified Device-to-Host",
                                                      "Unified Device-to-Device"};
    return names[kind < NVL_COPY_KINDS ? kind : 0];
}

/* By enum nvtxlite_memory_kind, as nsys spells it. */
static inline const char *nvl_memory_name(uint64_t kind)
{
    static const char *const names[NVL_MEMORY_KINDS] = {"Unknown",       "Pageable",      "Pinned",
                                                        "Device",        "Array",         "Managed",
                                                        "Device Static", "Managed Static"};
    return names[kind < NVL_MEMORY_KINDS ? kind : 0];
}

/* By CUpti_ActivitySynchronizationType. */
static inline const char *nvl_sync_name(uint64_t type)
{
    static const char *const names[NVL_SYNC_TYPES] = {
        "Unknown sync", "Event sync", "Stream wait event", "Stream sync", "Context sync"};
    return names[type < NVL_SYNC_TYPES ? type : 0];
}

/* In CUPTI's order, which is also that of nsys's overheadType less 1. Spelled as PyTorch does. */
static inline const char *nvl_overhead_name(uint64_t type)
{
    static const char *const names[NVL_OVERHEAD_TYPES] = {"Unknown",
                                                          "Driver Compiler",
                                                          "Buffer Flush",
                                                          "Instrumentation",
                                                          "Resource",
                                                          "Runtime Triggered Module Loading",
                                                          "Lazy Function Loading",
                                                          NVL_COMMAND_BUFFER_FULL,
                                                          "Activity Buffer Request",
                                                          "UVM Activity Init"};
    return names[type < NVL_OVERHEAD_TYPES ? type : 0];
}

/* By CUpti_ActivityOverheadKind: 0, 1, and then multiples of 65536. */
static inline const char *nvl_cupti_overhead_name(uint64_t kind)
{
    return nvl_overhead_name(kind < 2 ? kind : kind % 65536 ? 0 : kind / 65536 + 1);
}

/* A sync id as a trace has it. CUPTI and nsys mark the lack of one with all ones. */
static inline uint64_t nvl_sync_id(uint64_t given)
{
    return given == UINT32_MAX || given == UINT64_MAX ? 0 : given;
}

#endif
