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

#endif
