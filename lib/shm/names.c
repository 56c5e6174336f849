#include "shm/names.h"

#include "base/hash.h"

#include <errno.h>

const char *nvl_name_text(const struct nvl_arena *arena, uint32_t id, size_t *size)
{
    size_t used = nvl_region_used(&arena->name_region);
    size_t start = (size_t)id * NVL_NAME_UNIT + sizeof(struct nvl_name);
    if (start >= used)
        return NULL;
    *size = nvl_name_at(arena, id)->size;
    return *size <= NVL_MAX_NAME && start + *size < used ? nvl_name_at(arena, id)->text : NULL;
}

/* Copies the text into a new node, which is not yet linked. */
static uint32_t append(const struct nvl_arena *arena, const char *text, size_t size,
                       enum nvl_name_tier tier)
{
    uint32_t need = NVL_ROUND_UP(sizeof(struct nvl_name) + size + 1, NVL_NAME_UNIT);
    uint32_t used = arena->header->names_used;
    int saved = errno;
    do {
        bool new_page = (used - 1) / 4096 != (used + need - 1) / 4096;
        if ((size_t)used + need > (size_t)arena->name_region.limit / 16 * tier ||
            used % NVL_NAME_UNIT || !nvl_region_access(&arena->name_region, used + need) ||
            (new_page && !nvl_arena_reserve(arena->names + used, need))) {
            errno = saved;
            return NVL_NO_NAME;
        }
    } while (!atomic_compare_exchange_weak(&arena->header->names_used, &used, used + need));
    errno = saved;
    struct nvl_name *name = nvl_name_at(arena, used / NVL_NAME_UNIT);
    name->size = (uint32_t)size;
    memcpy(name->text, text, size);
    return used / NVL_NAME_UNIT;
}

uint32_t nvl_name_intern(const struct nvl_arena *arena, const char *text, size_t size,
                         enum nvl_name_tier tier)
{
    if (!size || size > NVL_MAX_NAME)
        return size ? NVL_NO_NAME : 0;
    uint32_t id = 0, added = NVL_NO_NAME;
    uint64_t hash = nvl_hash_bytes(text, size, 0);
    for (unsigned shift = 0; shift < 64; shift += 2) {
        _Atomic uint32_t *link = &nvl_name_at(arena, id)->children[hash >> shift & 3];
        id = atomic_load_explicit(link, memory_order_acquire);
        if (!id) {
            if (added == NVL_NO_NAME)
                added = append(arena, text, size, tier);
            if (added == NVL_NO_NAME || atomic_compare_exchange_strong(link, &id, added))
                return added;
        }
        size_t other_size;
        const char *other = nvl_name_text(arena, id, &other_size);
        if (!other)
            break;
        if (other_size == size && !memcmp(other, text, size))
            return id;
    }
    return NVL_NO_NAME;
}

uint32_t nvl_domain_intern(const struct nvl_arena *arena, const char *text)
{
    uint32_t id = nvl_name_intern(arena, text, strnlen(text, NVL_MAX_NAME), NVL_TIER_DOMAIN);
    if (!id || id == NVL_NO_NAME)
        return id;
    _Atomic uint32_t *known = &nvl_name_at(arena, id)->domain;
    uint32_t domain = *known;
    if (!domain) {
        int saved = errno;
        int64_t fresh = nvl_arena_extend(&arena->header->domains_used, NVL_MAX_DOMAINS,
                                         arena->domains, sizeof *arena->domains);
        errno = saved;
        if (fresh < 0)
            return NVL_NO_NAME;
        arena->domains[fresh] = id;
        if (atomic_compare_exchange_strong(known, &domain, (uint32_t)fresh))
            domain = (uint32_t)fresh;
    }
    return domain % NVL_MAX_DOMAINS;
}

const char *nvl_domain_text(const struct nvl_arena *arena, uint32_t domain, size_t *size)
{
    if (domain >= nvl_domains_used(arena))
        return NULL;
    return nvl_name_text(arena, domain ? arena->domains[domain] : 0, size);
}

bool nvl_note_post(const struct nvl_arena *arena, const char *source,
                   enum nvtxlite_severity severity, const char *text)
{
    uint64_t from = nvl_name_intern(arena, source, strlen(source), NVL_TIER_NOTE);
    uint64_t id = nvl_name_intern(arena, text, strlen(text), NVL_TIER_NOTE);
    if (from == NVL_NO_NAME || id == NVL_NO_NAME)
        return true;
    uint64_t note = (uint64_t)severity << 56 | from << 32 | id;
    for (unsigned i = 0; i < NVL_MAX_NOTES; i++) {
        uint64_t other = 0;
        if (atomic_compare_exchange_strong(&arena->header->notes[i], &other, note))
            return true;
        if (other == note)
            return false;
    }
    return true;
}
