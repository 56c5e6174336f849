#include "nvtx/extensions/registry.h"

#include "base/hash.h"
#include "base/unchecked.h"
#include "nvtx/extensions/functions.h"
#include "shm/mapping.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SLOT_COUNT ((size_t)2 * NVL_MAX_REGISTERED)

/* The release of `object` pairs with the acquire in nvl_registered(). */
struct slot {
    _Atomic uint64_t key;
    void *_Atomic object;
};

/* Few programs register anything, so the first that does maps them. */
static _Atomic(struct slot *) slots;

/* There only with a leak sanitizer, which does not look for pointers in mapped memory. */
void not_a_leak(const void *block) NVL_FROM_SANITIZER(__lsan_ignore_object);

static bool map_slots(void)
{
    struct slot *none = NULL, *mapped = slots ? NULL : nvl_map_zeros(SLOT_COUNT * sizeof *mapped);
    if (mapped && !atomic_compare_exchange_strong(&slots, &none, mapped))
        munmap(mapped, SLOT_COUNT * sizeof *mapped);
    return slots;
}

static uint64_t key_of(enum nvl_space space, uint32_t domain, uint64_t id)
{
    return (uint64_t)space << 60 | (id < NVL_FIRST_DYNAMIC_ID ? (uint64_t)domain << 40 : 0) | id;
}

/* The key's slot, or else the empty one where it belongs. */
static struct slot *find(uint64_t key)
{
    for (uint64_t at = nvl_hash_pair(key, 0);; at++) {
        struct slot *slot = &slots[at % SLOT_COUNT];
        uint64_t found = atomic_load_explicit(&slot->key, memory_order_relaxed);
        if (!found || found == key)
            return slot;
    }
}

uint64_t nvl_register(enum nvl_space space, uint32_t domain, uint64_t id, const void *object,
                      size_t size)
{
    static _Atomic uint64_t calls;
    uint64_t call = calls++;
    int saved = errno;
    void *copy = object && call < NVL_MAX_REGISTERED && map_slots() ? malloc(size) : NULL;
    errno = saved;
    if (!copy) {
        NVL_MISUSE("there is no room for more schemas, scopes and counters (at most %u); register "
                   "each once",
                   NVL_MAX_REGISTERED);
        return 0;
    }
    memcpy(copy, object, size);
    if (not_a_leak)
        not_a_leak(copy);
    if (id < NVL_FIRST_STATIC_ID || id >= NVL_FIRST_DYNAMIC_ID)
        id = NVL_FIRST_DYNAMIC_ID + call;
    for (uint64_t key = key_of(space, domain, id), found = 0;; found = 0) {
        struct slot *slot = find(key);
        if (atomic_compare_exchange_strong(&slot->key, &found, key) || found == key) {
            atomic_store_explicit(&slot->object, copy, memory_order_release);
            return id;
        }
    }
}

const void *nvl_registered(enum nvl_space space, uint32_t domain, uint64_t id)
{
    if (!slots || id >= NVL_FIRST_DYNAMIC_ID + NVL_MAX_REGISTERED)
        return NULL;
    uint64_t key = key_of(space, domain, id);
    struct slot *slot = find(key);
    const void *object = atomic_load_explicit(&slot->object, memory_order_acquire);
    /* An empty slot may just have gone to another key. */
    return atomic_load_explicit(&slot->key, memory_order_relaxed) == key ? object : NULL;
}
