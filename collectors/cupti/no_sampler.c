/* sampler.h, for a build whose headers have no PM sampling. */
#include "sampler.h"

#include "base/error.h"

#include <errno.h>

#ifndef NVL_HAVE_PM_SAMPLING
int nvl_sampler_load(struct nvtxlite_error *error)
{
    return nvl_fail(error, -ENOTSUP,
                    "nvtxlite was built with a CUDA Toolkit that has no PM sampling; build it with "
                    "12.6 or newer");
}

int nvl_sampler_open(int device, int64_t interval, struct nvl_sampler **sampler,
                     struct nvtxlite_error *error)
{
    (void)device, (void)interval;
    *sampler = NULL;
    return nvl_sampler_load(error);
}

int nvl_sampler_run(struct nvl_sampler *sampler, bool run, struct nvtxlite_error *error)
{
    (void)sampler, (void)run;
    return nvl_sampler_load(error);
}

int nvl_sampler_drain(struct nvl_sampler *sampler, const struct nvl_recorder_api *host,
                      struct nvtxlite_error *error)
{
    (void)sampler, (void)host;
    return nvl_sampler_load(error);
}

void nvl_sampler_close(struct nvl_sampler *sampler)
{
    (void)sampler;
}
#endif
