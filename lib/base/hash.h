/* hash.h - quick hashes for tables in memory. Nothing stored in a trace depends on them. */
#ifndef NVL_HASH_H
#define NVL_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t nvl_hash_pair(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd1b54a32d192ed03);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t nvl_hash_bytes(const void *data, size_t size, uint64_t seed)
{
    const unsigned char *p = data;
    uint64_t a = 0, b = 0, hash = seed + size;
    if (size >= 8) {
        for (; size > 16; p += 16, size -= 16) {
            memcpy(&a, p, 8);
            memcpy(&b, p + 8, 8);
            hash = nvl_hash_pair(a ^ hash, b);
        }
        /* The last two words may overlap what came before them. */
        memcpy(&a, size >= 8 ? p : p + size - 8, 8);
        memcpy(&b, p + size - 8, 8);
    } else {
        for (size_t i = 0; i < size; i++)
            a = a << 8 | p[i];
    }
    return nvl_hash_pair(nvl_hash_pair(a ^ hash, b), hash);
}

#endif
