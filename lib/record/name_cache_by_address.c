#include "record/name_cache_by_address.h"

#include "shm/mapping.h"

#include <string.h>

/* No string lies here, and this address does not fall on the slot that NULL does. */
#define TAKEN ((uintptr_t)8)

struct nvl_literal nvl_literals[1u << NVL_LITERAL_BITS] NVL_SPARSE;

void nvl_literal_learn(const char *text, uint32_t id)
{
    struct nvl_literal *slot = nvl_literal_slot(text);
    uintptr_t address = slot->address;
    /* Another thread may have been here first. */
    if (address && (address != (uintptr_t)text || NVL_TAG_NAME(slot->push_tag) == id))
        return;
    if (!atomic_compare_exchange_strong(&slot->address, &address, TAKEN) || address ||
        id == NVL_NO_NAME || !NVL_WORD_READS)
        return;
    const struct nvl_name *name = nvl_name_at(&nvl_session.arena, id);
    size_t size = strlen(text), head = size & ~(size_t)7;
    /* The next text at this address may be shorter, and the page after it gone. */
    if ((uintptr_t)text % NVL_SMALLEST_PAGE + head + 8 > NVL_SMALLEST_PAGE)
        return;
    slot->mask = UINT64_MAX >> (56 - 8 * (size - head));
    memcpy(&slot->tail, name->text + head, size - head);
    memcpy(slot->text, name->text, NVL_MIN(head, sizeof slot->text));
    slot->push_tag = nvl_short_tag(NVL_FORM_PUSH, 0, id);
    slot->head = (uint32_t)head;
    atomic_store_explicit(&slot->address, (uintptr_t)text, memory_order_release);
}

void nvl_literals_init(void)
{
    nvl_unpin_zeros(nvl_literals, sizeof nvl_literals);
    nvl_unpin_zeros(nvl_name_cache, sizeof nvl_name_cache);
    nvl_literal_slot(NULL)->address = TAKEN;
}
