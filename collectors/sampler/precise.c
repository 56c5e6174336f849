#include "precise.h"

#include "base/compiler.h"
#include "base/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PRECISE_FIELDS                                                                             \
    (PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC)
#define IBS_COUNT_OPERATIONS (1u << 19) /* rather than cycles */
/* Of a data source; headers before Linux 5.16 lack them. */
#define HOPS(source) ((source) >> 43 & 7)
#define SAME_NODE 1

enum {
    LOADS_BETWEEN = 20011,           /* a prime, so as not to keep step with a loop */
    OPERATIONS_BETWEEN = 16 * 65537, /* IBS counts in sixteens */
};

const struct nvl_address_event nvl_fault_event = {NVTXLITE_ACCESS_FAULT,
                                                  {.type = PERF_TYPE_SOFTWARE,
                                                   .config = PERF_COUNT_SW_PAGE_FAULTS,
                                                   .sample_period = 1,
                                                   .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR,
                                                   .exclude_kernel = 1}};

/* The number after `term` in one of a PMU's files, or 0. */
static uint64_t describe(const char *pmu, const char *file, const char *term)
{
    char path[128], text[256];
    snprintf(path, sizeof path, "/sys/bus/event_source/devices/%s/%s", pmu, file);
    const char *found = nvl_read_text(path, text, sizeof text) > 0 ? strstr(text, term) : NULL;
    return found ? strtoull(found + strlen(term), NULL, 0) : 0;
}

static uint64_t intel_config(const char *pmu, const char *file)
{
    return describe(pmu, file, "event=") | describe(pmu, file, "umask=") << 8;
}

bool nvl_precise_event(struct nvl_address_event *event)
{
    static const char *const intel[] = {"cpu", "cpu_core"};
    for (size_t i = 0; i < NVL_COUNT(intel); i++) {
        uint32_t type = (uint32_t)describe(intel[i], "type", "");
        *event = (struct nvl_address_event){
            NVTXLITE_ACCESS_PEBS,
            {.type = type,
             .config = intel_config(intel[i], "events/mem-loads"),
             .config1 = describe(intel[i], "events/mem-loads", "ldlat="),
             .sample_period = LOADS_BETWEEN,
             .sample_type = PRECISE_FIELDS,
             .exclude_kernel = 1,
             .precise_ip = 2},
            /* Sapphire Rapids tells the data source only in a group with this. */
            {.type = type,
             .config = intel_config(intel[i], "events/mem-loads-aux"),
             .exclude_kernel = 1}};
        if (event->attr.config)
            return true;
    }
    /* IBS cannot leave out the kernel, so it needs CAP_PERFMON. */
    *event = (struct nvl_address_event){NVTXLITE_ACCESS_IBS,
                                        {.type = (uint32_t)describe("ibs_op", "type", ""),
                                         .config = IBS_COUNT_OPERATIONS,
                                         .sample_period = OPERATIONS_BETWEEN,
                                         .sample_type = PRECISE_FIELDS}};
    return event->attr.type;
}

/* Newer kernels number the level. Older ones give only the bits. */
enum nvtxlite_level nvl_precise_level(uint64_t data_source)
{
    static const uint8_t numbered[16] = {[PERF_MEM_LVLNUM_L1] = NVTXLITE_LEVEL_L1,
                                         [PERF_MEM_LVLNUM_L2] = NVTXLITE_LEVEL_L2,
                                         [PERF_MEM_LVLNUM_L3] = NVTXLITE_LEVEL_L3,
                                         [PERF_MEM_LVLNUM_L4] = NVTXLITE_LEVEL_L3,
                                         [5 /* L2's miss buffer */] = NVTXLITE_LEVEL_FILL_BUFFER,
                                         [6 /* a memory-side cache */] = NVTXLITE_LEVEL_L3,
                                         [8 /* uncached */] = NVTXLITE_LEVEL_OTHER,
                                         [9 /* CXL */] = NVTXLITE_LEVEL_OTHER,
                                         [10 /* I/O */] = NVTXLITE_LEVEL_OTHER,
                                         [PERF_MEM_LVLNUM_ANY_CACHE] = NVTXLITE_LEVEL_L3,
                                         [PERF_MEM_LVLNUM_LFB] = NVTXLITE_LEVEL_FILL_BUFFER,
                                         [PERF_MEM_LVLNUM_RAM] = NVTXLITE_LEVEL_RAM,
                                         [PERF_MEM_LVLNUM_PMEM] = NVTXLITE_LEVEL_OTHER};
    static const uint16_t bits[] = {[NVTXLITE_LEVEL_L1] = PERF_MEM_LVL_L1,
                                    [NVTXLITE_LEVEL_FILL_BUFFER] = PERF_MEM_LVL_LFB,
                                    [NVTXLITE_LEVEL_L2] = PERF_MEM_LVL_L2,
                                    [NVTXLITE_LEVEL_L3] = PERF_MEM_LVL_L3,
                                    [NVTXLITE_LEVEL_RAM] = PERF_MEM_LVL_LOC_RAM,
                                    [NVTXLITE_LEVEL_REMOTE] =
                                        PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2 |
                                        PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2,
                                    [NVTXLITE_LEVEL_OTHER] = PERF_MEM_LVL_IO | PERF_MEM_LVL_UNC};
    union perf_mem_data_src source = {data_source};
    if (source.mem_lvl & PERF_MEM_LVL_MISS) /* says only where it was not */
        return NVTXLITE_LEVEL_UNKNOWN;
    /* IBS calls another core's cache remote, though it may be in the same node. */
    if ((source.mem_remote && HOPS(data_source) == SAME_NODE) ||
        (source.mem_lvl & PERF_MEM_LVL_L3 && source.mem_lvl & PERF_MEM_LVL_REM_CCE1))
        return NVTXLITE_LEVEL_L3;
    if (source.mem_remote)
        return NVTXLITE_LEVEL_REMOTE;
    if (numbered[source.mem_lvl_num])
        return numbered[source.mem_lvl_num];
    for (size_t level = NVL_COUNT(bits); level--;)
        if (source.mem_lvl & bits[level])
            return level;
    return NVTXLITE_LEVEL_UNKNOWN;
}
