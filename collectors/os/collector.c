/* collector.c - `-e os`: what the kernel counts for every thread anyway. It needs no descriptor,
 * permission or library. */
#include "shm/collector.h"

#include "base/error.h"
#include "shm/identity.h"
#include "stats/counter_groups.h"

#include <errno.h>
#include <sys/resource.h>
#include <time.h>

static const char *const names[] = {NVL_OS_EVENTS};
#define UNDER_GVISOR                                                                               \
    "gVisor counts no page faults or context switches, and CPU time only in steps of 10 ms, so "   \
    "-e os is unknown; run outside the sandbox"

static int first; /* of our counters */

static int probe(const struct nvl_recorder_api *host, struct nvtxlite_error *verdict)
{
    (void)host;
    if (nvl_under_gvisor())
        return nvl_fail(verdict, -ENOTSUP, UNDER_GVISOR);
    return nvl_fail(verdict, 0, "-e os counts CPU time, page faults and context switches");
}

static int start(const struct nvl_recorder_api *host)
{
    first = host->add_counters(names, NVL_COUNT(names));
    if (nvl_under_gvisor())
        host->note("os", NVTXLITE_WARNING, UNDER_GVISOR);
    return NVL_MIN(first, 0);
}

/* getrusage() has times too, but they advance only with the scheduler's tick. */
static uint64_t cpu_time(void)
{
    struct timespec time;
    return nvl_under_gvisor() || clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time)
               ? NVTXLITE_UNKNOWN
               : (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static uint32_t annotate(void *state, enum nvtxlite_kind kind, union nvtxlite_fields *fields)
{
    (void)state;
    if (kind == NVTXLITE_MARK)
        return 0;
    /* The time is read innermost, to keep the other call out of it. */
    bool ends = kind == NVTXLITE_POP || kind == NVTXLITE_END;
    uint64_t *totals = fields->range.counters + first;
    struct rusage usage;
    if (ends)
        totals[0] = cpu_time();
    bool known = !nvl_under_gvisor() && !getrusage(RUSAGE_THREAD, &usage);
    if (!ends)
        totals[0] = cpu_time();
    totals[1] = known ? (uint64_t)usage.ru_minflt : NVTXLITE_UNKNOWN;
    totals[2] = known ? (uint64_t)usage.ru_majflt : NVTXLITE_UNKNOWN;
    totals[3] = known ? (uint64_t)usage.ru_nvcsw : NVTXLITE_UNKNOWN;
    totals[4] = known ? (uint64_t)usage.ru_nivcsw : NVTXLITE_UNKNOWN;
    return (((UINT32_C(1) << NVL_COUNT(names)) - 1) << first) * NVL_SLOT(range.counters);
}

NVTXLITE_API const struct nvl_collector nvtxlite_collector = {
    .size = sizeof(struct nvl_collector),
    .probe = probe,
    .start = start,
    .annotate = annotate,
};
