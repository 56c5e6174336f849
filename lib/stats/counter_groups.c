/* Every event here runs on an ordinary counter. Intel's TOPDOWN_M events would save some, but
 * they cannot be multiplexed, and the rdpmc with which PAPI reads gives their packed register.
 *
 * perf_raw::rUUEE is unit mask UU of event EE, where libpfm lacks a name or encodes it wrongly. */
#include "stats/counter_groups.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define SKYLAKE "skl skx clx "
#define ICE_LAKE "icl icx "
#define SAPPHIRE_RAPIDS "spr emr gnr "
#define ZEN_4 "amd64_fam19h_zen4 "
#define ZEN_5 "amd64_fam1ah_zen5 "

#define INTEL_SLOTS                                                                                \
    "TOPDOWN:SLOTS_P", "UOPS_RETIRED:SLOTS", "IDQ_UOPS_NOT_DELIVERED:CORE",                        \
        "INT_MISC:UOP_DROPPING", "perf_raw::r02a4" /* TOPDOWN.BACKEND_BOUND_SLOTS */
#define INTEL_STALLS                                                                               \
    "CYCLE_ACTIVITY:STALLS_MEM_ANY", "EXE_ACTIVITY:BOUND_ON_STORES",                               \
        "CYCLE_ACTIVITY:STALLS_TOTAL", "EXE_ACTIVITY:1_PORTS_UTIL", "EXE_ACTIVITY:2_PORTS_UTIL"
#define ZEN_SLOTS                                                                                  \
    "CYCLES_NOT_IN_HALT", "RETIRED_OPS", "DISPATCH_STALLS_1:FE_NO_OPS",                            \
        "DISPATCH_STALLS_1:BE_STALLS", "perf_raw::r07aa" /* ops dispatched from any source */,     \
        "perf_raw::ra2d6" /* cycles in which the oldest op is an incomplete load */,               \
        "CYCLES_NO_RETIRE:NOT_COMPLETE_LOAD_AND_ALU"

/* Events are not read at one instant, so a share can stray a little outside 0 to 1. Keeps NaN. */
static double share(double part, double whole)
{
    double value = whole > 0 ? part / whole : NAN;
    return value < 0 ? 0 : value > 1 ? 1 : value;
}

static double remainder_of(double a, double b, double c)
{
    return share(1 - a - b - c, 1);
}

static void split_back_end(double memory, double stalls, double *f)
{
    f[NVL_MEMORY_BOUND] = f[NVL_BACK_END] * (stalls == 0 ? 0 : share(memory, stalls));
    f[NVL_CORE_BOUND] = f[NVL_BACK_END] - f[NVL_MEMORY_BOUND];
}

/* `n` begins at INTEL_STALLS. */
static void split_by_stalls(const double *n, double *f)
{
    split_back_end(n[0] + n[1], n[1] + n[2] + n[3] + f[NVL_RETIRING] * n[4], f);
}

static void skylake(const double *n, double time, double *f)
{
    (void)time;
    /* The thread has all of the core's slots while it runs alone, and half of them otherwise. */
    double alone = n[11] == 0 ? 1 : share(n[10], n[11]);
    double slots = 4 * n[0] * (1 + alone) / 2;
    f[NVL_RETIRING] = share(n[1], slots);
    f[NVL_FRONT_END] = share(n[2], slots);
    f[NVL_BAD_SPECULATION] = share(n[3] - n[1] + 4 * n[4], slots);
    f[NVL_BACK_END] = remainder_of(f[NVL_RETIRING], f[NVL_FRONT_END], f[NVL_BAD_SPECULATION]);
    split_by_stalls(n + 5, f);
}

static void share_intel_slots(const double *n, double back_end, double *f)
{
    f[NVL_RETIRING] = share(n[1], n[0]);
    f[NVL_FRONT_END] = share(n[2] - n[3], n[0]);
    f[NVL_BACK_END] = share(back_end, n[0]);
    f[NVL_BAD_SPECULATION] = remainder_of(f[NVL_RETIRING], f[NVL_FRONT_END], f[NVL_BACK_END]);
}

static void ice_lake(const double *n, double time, double *f)
{
    (void)time;
    share_intel_slots(n, n[4] + 5 * n[5], f); /* Intel's formula adds a cycle for each clear */
    split_by_stalls(n + 6, f);
}

static void sapphire_rapids(const double *n, double time, double *f)
{
    (void)time;
    share_intel_slots(n, n[4], f);
    split_back_end(n[5], n[4], f);
}

static void share_zen_slots(const double *n, double width, double *f)
{
    double slots = width * n[0];
    f[NVL_RETIRING] = share(n[1], slots);
    f[NVL_FRONT_END] = share(n[2], slots);
    f[NVL_BACK_END] = share(n[3], slots);
    f[NVL_BAD_SPECULATION] = share(n[4] - n[1], slots);
    f[NVL_SIBLING] =
        remainder_of(f[NVL_RETIRING] + f[NVL_BAD_SPECULATION], f[NVL_FRONT_END], f[NVL_BACK_END]);
    split_back_end(n[5], n[6], f);
}

static void zen_4(const double *n, double time, double *f)
{
    (void)time;
    share_zen_slots(n, 6, f);
}

static void zen_5(const double *n, double time, double *f)
{
    (void)time;
    share_zen_slots(n, 8, f);
}

static void ipc(const double *n, double time, double *f)
{
    (void)time;
    f[NVL_INSTRUCTIONS] = n[1];
    f[NVL_IPC] = n[1] / n[0];
}

static void cache(const double *n, double time, double *f)
{
    (void)time;
    f[NVL_CACHE_MISSES] = share(n[0], n[1]);
    f[NVL_CACHE_MPKI] = 1000 * n[0] / n[2];
    f[NVL_L1_MISSES] = share(n[3], n[4]);
}

static void branch(const double *n, double time, double *f)
{
    (void)time;
    f[NVL_MISPREDICTED] = share(n[0], n[1]);
    f[NVL_BRANCH_MPKI] = 1000 * n[0] / n[2];
}

/* Each event counts the instructions of one width, and a fused multiply-add as two. */
static void intel_flops(const double *n, double time, double *f)
{
    f[NVL_FLOPS] = 2 * n[0] + n[1] + 4 * n[2] + 8 * n[3] + 16 * n[4];
    f[NVL_GFLOPS] = f[NVL_FLOPS] / time;
    f[NVL_VECTORISED] = share(f[NVL_FLOPS] - n[1], f[NVL_FLOPS]);
}

static void zen_flops(const double *n, double time, double *f)
{
    f[NVL_FLOPS] = n[0];
    f[NVL_GFLOPS] = n[0] / time;
}

static void os(const double *n, double time, double *f)
{
    f[NVL_CPU_TIME] = n[0];
    f[NVL_ON_CPU] = share(n[0], time);
    f[NVL_MINOR_FAULTS] = n[1];
    f[NVL_MAJOR_FAULTS] = n[2];
    f[NVL_WAITS] = n[3];
    f[NVL_PREEMPTIONS] = n[4];
}

// clang-format off
const struct nvl_counter_group nvl_counter_groups[] = {
    {"topdown", "Top-down, Skylake", SKYLAKE, skylake, 5,
     {"CPU_CLK_THREAD_UNHALTED:THREAD_P", "UOPS_RETIRED:RETIRE_SLOTS",
      "IDQ_UOPS_NOT_DELIVERED:CORE", "UOPS_ISSUED:ANY", "INT_MISC:RECOVERY_CYCLES", INTEL_STALLS,
      "perf_raw::r023c" /* CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE */,
      "perf_raw::r013c" /* CPU_CLK_UNHALTED.REF_XCLK */}, .smt = 10},
    {"topdown", "Top-down, Ice Lake", ICE_LAKE, ice_lake, 6,
     {INTEL_SLOTS, "INT_MISC:CLEARS_COUNT", INTEL_STALLS}},
    {"topdown", "Top-down, Sapphire Rapids and later", SAPPHIRE_RAPIDS, sapphire_rapids, 6,
     {INTEL_SLOTS, "perf_raw::r10a4" /* TOPDOWN.MEMORY_BOUND_SLOTS */}},
    {"topdown", "Top-down, Zen 4", ZEN_4, zen_4, 5, {ZEN_SLOTS}},
    {"topdown", "Top-down, Zen 5", ZEN_5, zen_5, 5, {ZEN_SLOTS}},
    {"ipc", "Instructions", NULL, ipc, 2, {"perf::CYCLES", "perf::INSTRUCTIONS"}},
    {"cache", "Caches", NULL, cache, 5,
     {"perf::CACHE-MISSES", "perf::CACHE-REFERENCES", "perf::INSTRUCTIONS",
      "perf::L1-DCACHE-LOAD-MISSES", "perf::L1-DCACHE-LOADS"}},
    {"branch", "Branches", NULL, branch, 3,
     {"perf::BRANCH-MISSES", "perf::BRANCHES", "perf::INSTRUCTIONS"}},
    {"flops", "Floating point, Intel", SKYLAKE ICE_LAKE SAPPHIRE_RAPIDS, intel_flops, 5,
     {"FP_ARITH_INST_RETIRED:128B_PACKED_DOUBLE", "perf_raw::r03c7" /* scalar */,
      "perf_raw::r18c7" /* 4 wide */, "perf_raw::r60c7" /* 8 wide */,
      "FP_ARITH_INST_RETIRED:512B_PACKED_SINGLE"}},
    {"flops", "Floating point, Zen", "amd64_fam17h_zen2 amd64_fam19h_zen3 " ZEN_4 ZEN_5, zen_flops,
     1, {"RETIRED_SSE_AVX_FLOPS:ANY"}},
    {"os", "Operating system", NULL, os, 5, {NVL_OS_EVENTS}},
    {0},
};
// clang-format on

bool nvl_counter_group_suits(const struct nvl_counter_group *variant, const char *pmu,
                             size_t length)
{
    for (const char *at = variant->pmus; at && *at; at = strchr(at, ' ') + 1)
        if (strcspn(at, " ") == length && !strncmp(at, pmu, length))
            return true;
    return !variant->pmus;
}

void nvl_counter_group_event(const struct nvl_counter_group *variant, int index, const char *pmu,
                             size_t length, char *name, size_t size)
{
    const char *event = variant->events[index];
    if (strstr(event, "::"))
        snprintf(name, size, "%s", event);
    else
        snprintf(name, size, "%.*s::%s", (int)length, pmu, event);
}
