#include "nvtx/objects.h"

#include "base/schema.h"
#include "base/threads.h"
#include "nvtx/handles.h"
#include "record/filter.h"
#include "record/hooks.h"
#include "record/select.h"
#include "shm/control.h"

#include <pthread.h>

/* NVTX defines these in headers that need CUDA's and OpenCL's. */
enum resource_type {
    CU_DEVICE = 4 << 16 | 1,
    CU_CONTEXT,
    CU_STREAM,
    CU_EVENT,
    CUDA_DEVICE = 5 << 16,
    CUDA_STREAM,
    CUDA_EVENT,
    CL_DEVICE = 6 << 16 | 1,
    CL_CONTEXT,
    CL_QUEUE,
    CL_MEMORY,
    CL_SAMPLER,
    CL_PROGRAM,
    CL_EVENT,
};

void nvl_emit_object(const struct nvl_pending_event *pending, struct nvl_object object)
{
    union nvtxlite_fields fields = {.object = {object.type, object.id, object.handle,
                                               object.resource_type, object.resource, object.size,
                                               object.heap}};
    struct nvl_pending_event whole = *pending;
    whole.fields = &fields;
    whole.present = 2 * NVL_SLOT(object.heap) - 1;
    nvl_emit(&whole);
}

bool nvl_domain_off(uint32_t domain)
{
    unsigned gate = nvl_gate(domain);
    return gate & NVL_GATE_SELECTIVE ? nvl_control_off(&nvl_session.arena.header->control) : gate;
}

void nvl_emit_sample(struct nvl_pending_event pending, uint64_t value, const char *unit,
                     uint64_t gpu)
{
    if (nvl_domain_off(pending.domain))
        return;
    union nvtxlite_fields fields;
    fields.track.value = value;
    fields.track.unit = unit;
    fields.track.gpu = gpu;
    pending.kind = NVTXLITE_TRACK;
    pending.end = pending.start;
    pending.fields = &fields;
    pending.present = 2 * NVL_SLOT(track.gpu) - 1;
    nvl_emit(&pending);
}

static void identify(struct nvl_object *object, enum nvtxlite_object_type type)
{
    object->type = type;
    object->id = nvl_hooks_identify(type, object->handle);
}

static struct nvl_object describe(uint32_t resource_type, uint64_t handle)
{
    struct nvl_object object = {NVTXLITE_OBJECT_RESOURCE, handle, handle, resource_type};
    switch (resource_type) {
    case NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE:
    case NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX:
        /* Programs often pass pthread_self(), cut to 32 bits, where a kernel id is due. */
        if ((uint32_t)handle == (uint32_t)(uintptr_t)pthread_self())
            object.id = (uint64_t)nvl_tid();
        else if (resource_type == NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX)
            break;
        object.type = NVTXLITE_OBJECT_THREAD;
        break;
    case CU_DEVICE:
    case CUDA_DEVICE:
        /* An ordinal is its own id, also before CUDA has started. */
        object.type = NVTXLITE_OBJECT_CUDA_DEVICE;
        object.id = (uint32_t)handle;
        break;
    case CU_CONTEXT:
        identify(&object, NVTXLITE_OBJECT_CUDA_CONTEXT);
        break;
    case CU_STREAM:
    case CUDA_STREAM:
        identify(&object, NVTXLITE_OBJECT_CUDA_STREAM);
        break;
    case CU_EVENT:
    case CUDA_EVENT:
        identify(&object, NVTXLITE_OBJECT_CUDA_EVENT);
        break;
    default:
        break;
    }
    return object;
}

static void name_object(uint32_t domain, struct nvl_object object, const char *name)
{
    struct nvl_pending_event pending = {.kind = NVTXLITE_NAME, .domain = domain};
    nvl_set_name(&pending, name);
    nvl_emit_object(&pending, object);
}

#define NAMER(function, type, resource_type)                                                       \
    void nvl_##function##A(type object, const char *name)                                          \
    {                                                                                              \
        name_object(0, describe(resource_type, (uintptr_t)object), name);                          \
    }                                                                                              \
    void nvl_##function##W(type object, const wchar_t *name)                                       \
    {                                                                                              \
        NVL_NARROW_ROOM(room);                                                                     \
        nvl_##function##A(object, nvl_narrow(&room, name));                                        \
    }

NAMER(NameOsThread, uint32_t, NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE)
NAMER(NameCuDevice, int, CU_DEVICE)
NAMER(NameCuContext, void *, CU_CONTEXT)
NAMER(NameCuStream, void *, CU_STREAM)
NAMER(NameCuEvent, void *, CU_EVENT)
NAMER(NameCudaDevice, int, CUDA_DEVICE)
NAMER(NameCudaStream, void *, CUDA_STREAM)
NAMER(NameCudaEvent, void *, CUDA_EVENT)
NAMER(NameClDevice, void *, CL_DEVICE)
NAMER(NameClContext, void *, CL_CONTEXT)
NAMER(NameClCommandQueue, void *, CL_QUEUE)
NAMER(NameClMemObject, void *, CL_MEMORY)
NAMER(NameClSampler, void *, CL_SAMPLER)
NAMER(NameClProgram, void *, CL_PROGRAM)
NAMER(NameClEvent, void *, CL_EVENT)

void nvl_DomainNameCategoryA(nvtxDomainHandle_t domain, uint32_t category, const char *name)
{
    nvl_record_filter_category(nvl_domain_of(domain), category, name ? name : "");
    name_object(nvl_domain_of(domain), (struct nvl_object){NVTXLITE_OBJECT_CATEGORY, category},
                name);
}

void nvl_DomainNameCategoryW(nvtxDomainHandle_t domain, uint32_t category, const wchar_t *name)
{
    NVL_NARROW_ROOM(room);
    nvl_DomainNameCategoryA(domain, category, nvl_narrow(&room, name));
}

void nvl_NameCategoryA(uint32_t object, const char *name)
{
    nvl_DomainNameCategoryA(NULL, object, name);
}

void nvl_NameCategoryW(uint32_t object, const wchar_t *name)
{
    nvl_DomainNameCategoryW(NULL, object, name);
}

/* A resource's handle is its serial number, then its domain. */
nvtxResourceHandle_t nvl_DomainResourceCreate(nvtxDomainHandle_t domain,
                                              nvtxResourceAttributes_t *attributes)
{
    static _Atomic uint64_t serials;
    nvtxResourceAttributes_t copy;
    nvl_copy_attributes(&copy, sizeof copy, attributes);
    struct nvl_object object = describe((uint32_t)copy.identifierType, copy.identifier.ullValue);
    object.resource = ++serials;

    NVL_NARROW_ROOM(room);
    struct nvl_pending_event pending = {.kind = NVTXLITE_NAME, .domain = nvl_domain_of(domain)};
    nvl_set_message(&pending, copy.messageType, copy.message, &room);
    nvl_emit_object(&pending, object);
    return nvl_handle(object.resource << NVL_DOMAIN_BITS | pending.domain);
}

void nvl_DomainResourceDestroy(nvtxResourceHandle_t resource)
{
    uintptr_t number = (uintptr_t)resource;
    struct nvl_pending_event pending = {
        .kind = NVTXLITE_UNNAME, .domain = nvl_domain_of(nvl_handle(number % NVL_MAX_DOMAINS))};
    if (number >> NVL_DOMAIN_BITS)
        nvl_emit_object(&pending, (struct nvl_object){.resource = number >> NVL_DOMAIN_BITS});
}
