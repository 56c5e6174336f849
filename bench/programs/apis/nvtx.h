/* nvtx.h - what pairs.c asks of a tool's API, in NVTX. The other files here define the same.
 *
 * A push and its pop stand in one block, and the pop ends it, so a push may declare an object whose
 * destructor pops.
 */
#include <nvtx3/nvToolsExt.h>

struct name {
    const char *text;
    nvtxDomainHandle_t domain;
    nvtxEventAttributes_t attributes;
};

/* Returns once the tool is recording. */
static void start_tool(void)
{
    nvtxInitialize(NULL);
}

/* Both strings last as long as the program. `domain` is NULL for the default one. */
static void register_name(struct name *name, const char *domain, const char *text)
{
    name->text = text;
    name->domain = domain ? nvtxDomainCreateA(domain) : NULL;
    name->attributes.version = NVTX_VERSION;
    name->attributes.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    name->attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    name->attributes.message.registered = nvtxDomainRegisterStringA(name->domain, text);
}

static inline void push_value(const struct name *name, uint64_t value)
{
    nvtxEventAttributes_t attributes = name->attributes;
    attributes.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64;
    attributes.payload.ullValue = value;
    nvtxDomainRangePushEx(name->domain, &attributes);
}

/* A name that is known when the program is compiled, and text that may change after the pop. */
#define PUSH_LITERAL(name) nvtxRangePushA((name)->text)
#define PUSH_TEXT(text, length) nvtxRangePushA(text)
#define POP() nvtxRangePop()

/* A name in its domain, alone or with a number. */
#define PUSH_REGISTERED(name) nvtxDomainRangePushEx((name)->domain, &(name)->attributes)
#define PUSH_VALUE(name, value) push_value(name, value)
#define POP_REGISTERED(name) nvtxDomainRangePop((name)->domain)
