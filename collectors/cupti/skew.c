#include "skew.h"

#include <stdatomic.h>
#include <stdbool.h>

/* An entry is one word, so needs no lock: the low bits of a time, above the bits of the correlation
 * id that its index lacks. Differences are right up to two hours. */
enum {
    INDEX_BITS = 12,
    TAG_BITS = 32 - INDEX_BITS
};

static _Atomic uint64_t entries[1 << INDEX_BITS][2];
static _Atomic uint64_t worst;

static void compare(bool is_work, uint32_t correlation, uint64_t start)
{
    if (!correlation || !start)
        return;
    _Atomic uint64_t *pair = entries[correlation % (1 << INDEX_BITS)];
    uint64_t ours = start << TAG_BITS | correlation >> INDEX_BITS;
    uint64_t other = atomic_load_explicit(&pair[!is_work], memory_order_relaxed);
    atomic_store_explicit(&pair[is_work], ours, memory_order_relaxed);
    if (!other || (ours ^ other) % (1 << TAG_BITS))
        return;
    int64_t lead = (int64_t)(is_work ? other - ours : ours - other) / (1 << TAG_BITS);
    uint64_t known = atomic_load_explicit(&worst, memory_order_relaxed);
    while (lead > (int64_t)known && !atomic_compare_exchange_weak(&worst, &known, (uint64_t)lead))
        continue;
}

void nvl_skew_call(uint32_t correlation, uint64_t start)
{
    compare(false, correlation, start);
}

void nvl_skew_work(uint32_t correlation, uint64_t start)
{
    compare(true, correlation, start);
}

uint64_t nvl_skew_worst(void)
{
    return worst;
}
