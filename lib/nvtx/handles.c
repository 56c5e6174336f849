#include "nvtx/handles.h"

#include "nvtx/objects.h"
#include "record/filter.h"
#include "record/name_cache_by_address.h"
#include "record/notes.h"
#include "record/session.h"
#include "record/spill.h"

#include <string.h>

_Atomic uint32_t nvl_domain_limit = 1;

static uint32_t name_of(const char *text)
{
    uint32_t id, push_tag;
    enum nvl_literal_answer answer = nvl_literal_find(text, &push_tag);
    if (answer == NVL_LITERAL_FOUND)
        return NVL_TAG_NAME(push_tag);
    if (!nvl_lookup_quick(text, &id))
        id = nvl_lookup(&nvl_session.arena, text, NVL_TIER_PLAIN);
    if (answer == NVL_LITERAL_NEWS)
        nvl_literal_learn(text, id);
    return id;
}

void nvl_set_name(struct nvl_pending_event *pending, const char *text)
{
    /* The stock headers find us with a plain load, so this acquire is what shows us the arena. */
    pending->name = text && nvl_session_recording() ? name_of(text) : 0;
    pending->text = pending->name == NVL_NO_NAME ? text : NULL;
}

void nvl_set_message(struct nvl_pending_event *pending, int32_t type, nvtxMessageValue_t message,
                     struct nvl_narrow *room)
{
    uint32_t id;
    if (type == NVTX_MESSAGE_TYPE_ASCII) {
        nvl_set_name(pending, message.ascii);
    } else if (type == NVTX_MESSAGE_TYPE_UNICODE) {
        nvl_set_name(pending, nvl_narrow(room, message.unicode));
    } else if (type == NVTX_MESSAGE_TYPE_REGISTERED && nvl_string_id(message.registered, &id)) {
        pending->name = id;
    } else if (type == NVTX_MESSAGE_TYPE_REGISTERED && nvl_spill_holds(message.ascii)) {
        nvl_spill_touch(message.ascii);
        pending->text = message.ascii;
    }
}

void nvl_copy_attributes(void *copy, size_t size, const void *attributes)
{
    /* Each begins with a version and a size, and none has a field that straddles a word. */
    uint16_t header[2] = {0};
    memset(copy, 0, size);
    if (!attributes)
        return;
    memcpy(header, attributes, sizeof header);
    memcpy(copy, attributes, NVL_MIN(size, header[1] & ~7u));
}

static nvtxStringHandle_t string_handle(uint32_t id)
{
    return nvl_handle(NVL_STRING_BIT | id << NVL_STRING_SHIFT);
}

NVL_NOINLINE static nvtxStringHandle_t register_slowly(const char *text)
{
    uint32_t id = text ? nvl_lookup(&nvl_session.arena, text, NVL_TIER_REGISTERED) : 0;
    return id != NVL_NO_NAME ? string_handle(id) : (void *)nvl_spill(text);
}

/* Strings are shared between domains, and outlive them. */
nvtxStringHandle_t nvl_DomainRegisterStringA(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    uint32_t id;
    if (NVL_LIKELY(text && nvl_lookup_quick(text, &id)))
        return string_handle(id);
    return register_slowly(text);
}

nvtxStringHandle_t nvl_DomainRegisterStringW(nvtxDomainHandle_t domain, const wchar_t *text)
{
    NVL_NARROW_ROOM(room);
    return nvl_DomainRegisterStringA(domain, nvl_narrow(&room, text));
}

static void record_domain(enum nvtxlite_kind kind, uint32_t domain)
{
    struct nvl_pending_event pending = {
        .kind = kind, .domain = domain, .name = nvl_session.arena.domains[domain]};
    nvl_emit_object(&pending, (struct nvl_object){.type = NVTXLITE_OBJECT_DOMAIN, .id = domain});
}

nvtxDomainHandle_t nvl_DomainCreateA(const char *name)
{
    uint32_t domain = nvl_domain_intern(&nvl_session.arena, name ? name : "");
    if (domain == NVL_NO_NAME)
        nvl_note("nvtx", NVTXLITE_WARNING,
                 "there is no room for more domains (at most %u), so later ones are recorded as "
                 "the default domain; create fewer",
                 NVL_MAX_DOMAINS - 1);
    /* The default domain, under a handle that no caller will take for a failure. */
    if (!domain || domain == NVL_NO_NAME)
        return nvl_handle(NVL_MAX_DOMAINS);

    nvl_record_filter_domain(domain, name);
    uint32_t limit = nvl_domain_limit;
    while (limit <= domain && !atomic_compare_exchange_weak(&nvl_domain_limit, &limit, domain + 1))
        continue;
    record_domain(NVTXLITE_NAME, domain);
    return nvl_handle(domain);
}

nvtxDomainHandle_t nvl_DomainCreateW(const wchar_t *name)
{
    NVL_NARROW_ROOM(room);
    return nvl_DomainCreateA(nvl_narrow(&room, name));
}

/* The handle stays valid: another library may have created a domain of the same name. */
void nvl_DomainDestroy(nvtxDomainHandle_t domain)
{
    if (nvl_domain_of(domain))
        record_domain(NVTXLITE_UNNAME, nvl_domain_of(domain));
}
