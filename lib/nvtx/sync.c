/* sync.c - user sync objects. A handle holds all that its events need: serial, name and domain. */
#include "nvtx/fast_path.h"

#define LABEL_BITS (NVL_NAME_BITS + NVL_DOMAIN_BITS)

static void emit(struct nvl_pending_event pending, uint64_t serial)
{
    union nvtxlite_fields fields;
    fields.range.id = serial;
    pending.fields = &fields;
    pending.present = NVL_SLOT(range.id);
    nvl_emit(&pending);
}

nvtxSyncUser_t nvl_DomainSyncUserCreate(nvtxDomainHandle_t domain,
                                        const nvtxSyncUserAttributes_t *attributes)
{
    static _Atomic uint64_t serials;
    uint64_t serial = serials++ % (UINT64_MAX >> LABEL_BITS) + 1;
    nvtxSyncUserAttributes_t copy;
    nvl_copy_attributes(&copy, sizeof copy, attributes);

    NVL_NARROW_ROOM(room);
    struct nvl_pending_event pending = {.kind = NVTXLITE_SYNC_CREATE,
                                        .domain = nvl_domain_of(domain)};
    nvl_set_message(&pending, copy.messageType, copy.message, &room);
    emit(pending, serial);
    /* A name that the table does not hold stands in this event alone; readers join by serial. */
    return nvl_handle(serial << LABEL_BITS |
                      nvl_label_word(pending.domain, pending.text ? 0 : pending.name, 0));
}

static void record(enum nvtxlite_kind kind, nvtxSyncUser_t object)
{
    uintptr_t number = (uintptr_t)object;
    uint64_t serial = number >> LABEL_BITS;
    uint32_t domain = nvl_domain_of(nvl_handle(number % NVL_MAX_DOMAINS));
    uint32_t name = number >> NVL_DOMAIN_BITS & ((1u << NVL_NAME_BITS) - 1);
    if (serial && !nvl_fast_with_id(kind, domain, name, serial))
        emit((struct nvl_pending_event){.kind = kind, .domain = domain, .name = name}, serial);
}

void nvl_DomainSyncUserAcquireStart(nvtxSyncUser_t object)
{
    record(NVTXLITE_SYNC_ACQUIRE, object);
}

void nvl_DomainSyncUserAcquireFailed(nvtxSyncUser_t object)
{
    record(NVTXLITE_SYNC_FAILED, object);
}

void nvl_DomainSyncUserAcquireSuccess(nvtxSyncUser_t object)
{
    record(NVTXLITE_SYNC_ACQUIRED, object);
}

void nvl_DomainSyncUserReleasing(nvtxSyncUser_t object)
{
    record(NVTXLITE_SYNC_RELEASE, object);
}

void nvl_DomainSyncUserDestroy(nvtxSyncUser_t object)
{
    record(NVTXLITE_SYNC_DESTROY, object);
}
