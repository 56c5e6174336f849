#include "nvtx/extensions/scopes.h"

#include "nvtx/extensions/registry.h"
#include "nvtx/extensions/types.h"
#include "nvtx/handles.h"
#include "shm/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CUDA_DEVICE_NODE "GPU[CUDAID:"

/* By NVTX's timestamp types, those that count nanoseconds. With no type we assume our own. */
static const struct source {
    uint64_t type;
    clockid_t clock;
} sources[] = {
    {0, CLOCK_MONOTONIC_RAW}, {1, CLOCK_MONOTONIC_RAW}, {12, CLOCK_REALTIME},
    {13, CLOCK_REALTIME},     {14, CLOCK_MONOTONIC},    {15, CLOCK_MONOTONIC_RAW},
    {16, CLOCK_MONOTONIC},    {17, CLOCK_BOOTTIME},     {42, CLOCK_REALTIME},
    {50, CLOCK_MONOTONIC},    {52, CLOCK_REALTIME},
};
static const struct source unreadable = {.clock = -1};

struct nvl_scope nvl_scope_of(uint32_t domain, uint64_t id)
{
    const struct nvl_scope *scope = nvl_registered(NVL_SPACE_SCOPES, domain, id);
    bool per_thread = id == NVL_SCOPE_THREAD || id == NVL_SCOPE_INNERMOST_SOFTWARE;
    if (!scope)
        return (struct nvl_scope){"", 0, per_thread};
    /* Pairs with the release in nvl_TimeDomainRegister(). */
    return (struct nvl_scope){scope->path, scope->gpu, scope->per_thread,
                              __atomic_load_n(&scope->clock, __ATOMIC_ACQUIRE)};
}

uint64_t nvl_ScopeRegister(nvtxDomainHandle_t domain, const struct nvl_abi_scope *given)
{
    if (!given || given->size < sizeof *given)
        return 0;
    int saved = errno;
    struct nvl_scope scope = nvl_scope_of(nvl_domain_of(domain), given->parent);
    const char *own = given->path ? given->path + strspn(given->path, "/") : "";
    char path[1024];
    snprintf(path, sizeof path, "%s%s%s", scope.path, *scope.path && *own ? "/" : "", own);
    const char *device = strstr(path, CUDA_DEVICE_NODE);
    if (device)
        scope.gpu = strtoull(device + strlen(CUDA_DEVICE_NODE), NULL, 10) + 1;
    scope.path = nvl_keep_text(path);
    errno = saved;
    return nvl_register(NVL_SPACE_SCOPES, nvl_domain_of(domain), given->id,
                        scope.path ? &scope : NULL, sizeof scope);
}

static const struct source *source_of(uint64_t type)
{
    for (size_t i = 0; i < NVL_COUNT(sources); i++)
        if (sources[i].type == type)
            return &sources[i];
    return &unreadable;
}

uint64_t nvl_TimeDomainRegister(nvtxDomainHandle_t domain, const struct nvl_abi_time_domain *given)
{
    if (!given)
        return 0;
    uint64_t id =
        nvl_register(NVL_SPACE_CLOCKS, nvl_domain_of(domain), given->id,
                     given->source ? source_of(given->source) : &unreadable, sizeof unreadable);
    struct nvl_scope *scope =
        (struct nvl_scope *)nvl_registered(NVL_SPACE_SCOPES, nvl_domain_of(domain), given->scope);
    if (scope) /* pairs with the acquire in nvl_scope_of() */
        __atomic_store_n(&scope->clock, id, __ATOMIC_RELEASE);
    return id;
}

int64_t nvl_TimestampGet(void)
{
    return nvl_clock_now();
}

bool nvl_clock_offset(uint32_t domain, uint64_t id, int64_t *offset)
{
    const struct source *source =
        id < NVL_FIRST_STATIC_ID ? source_of(id) : nvl_registered(NVL_SPACE_CLOCKS, domain, id);
    if (!source || source->clock == unreadable.clock)
        return false;
    *offset = 0;
    if (source->clock != nvl_clock_axis()) {
        int64_t theirs = nvl_clock_read(source->clock);
        *offset = nvl_clock_now() - theirs;
    }
    return true;
}
