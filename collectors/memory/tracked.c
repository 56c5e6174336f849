#include "tracked.h"

#include "base/compiler.h"

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

enum {
    ADDRESS_BITS = 48,
    ZONE_BITS = 30,
    ZONES = 1 << (ADDRESS_BITS - ZONE_BITS),
    GRAIN = 8,
    ZONE_WORDS = (1 << ZONE_BITS) / GRAIN / 64,
};

typedef _Atomic uint64_t word;

static _Atomic(word *) zones[ZONES];
static atomic_bool incomplete;

static _Atomic(word *) *zone_of(const void *block)
{
    return &zones[((uintptr_t)block >> ZONE_BITS) % ZONES];
}

static word *word_of(word *zone, const void *block)
{
    return &zone[(uintptr_t)block / GRAIN / 64 % ZONE_WORDS];
}

static uint64_t bit_of(const void *block)
{
    return UINT64_C(1) << (uintptr_t)block / GRAIN % 64;
}

static NVL_NOINLINE word *map_zone(_Atomic(word *) *place)
{
    int saved = errno;
    size_t size = ZONE_WORDS * sizeof(word);
    word *none = NULL, *zone = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (zone == MAP_FAILED)
        incomplete = true;
    else if (atomic_compare_exchange_strong(place, &none, zone))
        madvise(zone, size, MADV_NOHUGEPAGE);
    else
        munmap(zone, size);
    errno = saved;
    return *place;
}

void nvl_tracked_add(const void *block)
{
    word *zone = *zone_of(block);
    if (NVL_LIKELY(zone) || (zone = map_zone(zone_of(block))))
        atomic_fetch_or_explicit(word_of(zone, block), bit_of(block), memory_order_relaxed);
}

bool nvl_tracked_remove(const void *block)
{
    word *zone = *zone_of(block);
    /* Only the block's owner changes its bit, so looking first is no race. */
    if (!zone || !(*word_of(zone, block) & bit_of(block)))
        return incomplete;
    atomic_fetch_and_explicit(word_of(zone, block), ~bit_of(block), memory_order_relaxed);
    return true;
}
