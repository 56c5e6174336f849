/* collector.c - the sampler: perf events from the command (watch.h), else a timer (timer.h). */
#include "base/error.h"
#include "events.h"
#include "timer.h"
#include "watch.h"

#include <errno.h>

static int probe(const struct nvl_recorder_api *host, struct nvtxlite_error *verdict)
{
    static const char *const sources[] = {[NVTXLITE_ACCESS_FAULT] =
                                              "page faults, for want of PEBS or IBS",
                                          [NVTXLITE_ACCESS_PEBS] = "PEBS",
                                          [NVTXLITE_ACCESS_IBS] = "IBS"};
    static struct nvl_perf_events events;
    struct nvl_sampling sampling;
    struct nvtxlite_error cause;
    (void)host;
    if (nvl_sampling_read(&sampling, verdict))
        return -EINVAL;
    if (nvl_perf_open(&events, 0, NVL_WANT_STACKS | NVL_WANT_SWITCHES | NVL_WANT_ADDRESSES,
                      &sampling, &cause))
        return nvl_fail(verdict, -ENOTSUP,
                        "-s cpu falls back to a timer, and -c records nothing: %.800s", cause.text);
    nvl_fail(verdict, 0, "perf events: -s cpu samples %s, -c works, and -t memory samples %s",
             events.kernel ? "user and kernel time" : "user time only",
             events.address_error ? "no addresses" : sources[events.source]);
    nvl_perf_close(&events);
    return 0;
}

NVTXLITE_API const struct nvl_collector nvtxlite_collector = {
    .size = sizeof(struct nvl_collector),
    .probe = probe,
    .start = nvl_timer_start,
    .forked = nvl_timer_forked,
    .flush = nvl_timer_flush,
    .outside = &nvl_liveness,
};
