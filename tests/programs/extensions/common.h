/* Short ways to register schemas and record payloads, through NVIDIA's headers. */
#include <nvtx3/nvToolsExtPayload.h>

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define T(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define F(name) NVTX_PAYLOAD_ENTRY_FLAG_##name
#define COUNT(array) (sizeof(array) / sizeof *(array))

static nvtxDomainHandle_t domain;

static inline uint64_t add_schema(uint64_t type, size_t size, size_t packing, uint64_t id,
                                  const nvtxPayloadSchemaEntry_t *entries, size_t count)
{
    nvtxPayloadSchemaAttr_t schema = {NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                          NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                          NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                                          (size ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE : 0) |
                                          (packing ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT : 0) |
                                          (id ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID : 0),
                                      (const char *)1, /* not in the mask, so never to be read */
                                      type,
                                      0,
                                      entries,
                                      count,
                                      size,
                                      packing,
                                      id};
    return nvtxPayloadSchemaRegister(domain, &schema);
}

#define ENTRIES(...) ((nvtxPayloadSchemaEntry_t[]){__VA_ARGS__})
#define SCHEMA(type, size, ...)                                                                    \
    add_schema(NVTX_PAYLOAD_SCHEMA_TYPE_##type, size, 0, 0, ENTRIES(__VA_ARGS__),                  \
               COUNT(ENTRIES(__VA_ARGS__)))

static inline uint64_t add_enum(size_t size, const nvtxPayloadEnum_t *entries, size_t count)
{
    nvtxPayloadEnumAttr_t given = {NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES |
                                       NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
                                       NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE,
                                   NULL, entries, count, size};
    return nvtxPayloadEnumRegister(domain, &given);
}

static inline nvtxEventAttributes_t with(const char *name, const nvtxPayloadData_t *payloads,
                                         int count)
{
    return (nvtxEventAttributes_t){NVTX_VERSION,
                                   NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .payloadType = NVTX_PAYLOAD_TYPE_EXT,
                                   .reserved0 = count,
                                   .payload.ullValue = (uintptr_t)payloads,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
}

static inline void mark_all(const char *name, const nvtxPayloadData_t *payloads, int count)
{
    nvtxEventAttributes_t attributes = with(name, payloads, count);
    nvtxDomainMarkEx(domain, &attributes);
}

static inline void mark(const char *name, uint64_t schema, const void *data, size_t size)
{
    mark_all(name, &(nvtxPayloadData_t){schema, size, data}, 1);
}
