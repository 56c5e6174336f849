/* payloads.c - the calls whose events have nothing but payloads. */
#include "nvtx/extensions/types.h"
#include "nvtx/fast_path.h"
#include "nvtx/objects.h"
#include "nvtx/slow_path.h"
#include "record/filter.h"

static uint64_t record(enum nvtxlite_kind kind, nvtxDomainHandle_t domain, uint64_t id,
                       const struct nvl_abi_payload *payloads, size_t count)
{
    struct nvl_pending_event pending = {.kind = kind, .domain = nvl_domain_of(domain)};
    return nvl_slow_payloads(&pending, id, payloads, count);
}

void nvl_MarkPayload(nvtxDomainHandle_t domain, const struct nvl_abi_payload *payloads,
                     size_t count)
{
    record(NVTXLITE_MARK, domain, 0, payloads, count);
}

int nvl_RangePushPayload(nvtxDomainHandle_t domain, const struct nvl_abi_payload *payloads,
                         size_t count)
{
    return (int)record(NVTXLITE_PUSH, domain, 0, payloads, count);
}

int nvl_RangePopPayload(nvtxDomainHandle_t domain, const struct nvl_abi_payload *payloads,
                        size_t count)
{
    return (int)record(NVTXLITE_POP, domain, 0, payloads, count);
}

nvtxRangeId_t nvl_RangeStartPayload(nvtxDomainHandle_t domain,
                                    const struct nvl_abi_payload *payloads, size_t count)
{
    return record(NVTXLITE_START, domain, 0, payloads, count);
}

void nvl_RangeEndPayload(nvtxDomainHandle_t domain, nvtxRangeId_t id,
                         const struct nvl_abi_payload *payloads, size_t count)
{
    if (!(id & NVL_ID_DROPPED))
        record(NVTXLITE_END, domain, id & ~NVL_ID_WINDOW, payloads, count);
    if (id & NVL_ID_WINDOW)
        nvl_emit_close_window();
}

/* Python asks once, when it makes a domain, so the answer cannot follow a pause. */
uint8_t nvl_DomainIsEnabled(nvtxDomainHandle_t domain)
{
    return !(nvl_gates[nvl_domain_of(domain)] & NVL_GATE_EXCLUDED);
}

/* A thread's marks and ranges are stored in time order, which those of the past would break. */
static void lose_deferred(uint64_t count)
{
    nvl_emit_event(&(struct nvtxlite_event){
        .kind = NVTXLITE_LOSS,
        .domain = "nvtx",
        .name = "deferred events (nvtxEventSubmit) are not supported; record them as they happen",
        .fields = &(union nvtxlite_fields){.loss.count = count}});
}

void nvl_EventSubmit(nvtxDomainHandle_t domain, const struct nvl_abi_payload *payloads,
                     size_t count)
{
    if (payloads && count && !nvl_domain_off(nvl_domain_of(domain)))
        lose_deferred(1);
}

void nvl_EventBatchSubmit(nvtxDomainHandle_t domain, const struct nvl_abi_event_batch *batch)
{
    if (!batch || !batch->size || nvl_domain_off(nvl_domain_of(domain)))
        return;
    const struct nvl_type *type = nvl_type_of(nvl_domain_of(domain), batch->schema);
    lose_deferred(type && type->size <= batch->size ? batch->size / type->size : NVTXLITE_UNKNOWN);
}
