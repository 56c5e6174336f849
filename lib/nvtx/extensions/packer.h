/* packer.h - what pack.c, which finds a payload's values, shares with values.c, which writes them.
 */
#ifndef NVL_PACKER_H
#define NVL_PACKER_H

#include "base/buffer.h"
#include "base/packed.h"
#include "nvtx/extensions/types.h"

struct nvl_packer {
    char *at, *end; /* the room that is left; once a value has not fitted, there is none */
    unsigned muted; /* hidden entries round the present one */
    unsigned steps; /* left, which bounds the work on entries that take no room */
    bool cut, overrun;
    bool begins; /* the event is no pop or end */
    struct nvl_pending_event *pending;
    const struct nvl_abi_payload *payloads, *current;
    size_t count;
};

static inline void nvl_pack_stop(struct nvl_packer *packer)
{
    packer->end = packer->at;
    packer->steps = 0;
    packer->cut = true;
}

/* `carry` is the value's 65th bit. */
NVL_INLINE void nvl_pack_varint(struct nvl_packer *packer, uint64_t value, bool carry)
{
    if (NVL_UNLIKELY(packer->muted))
        return;
    if (NVL_UNLIKELY(packer->end - packer->at < 10)) {
        nvl_pack_stop(packer);
        return;
    }
    uint8_t *at = (uint8_t *)packer->at;
    if (NVL_UNLIKELY(carry)) {
        *at++ = (uint8_t)(value | 0x80);
        value = UINT64_C(1) << (64 - 7) | value >> 7;
    }
    packer->at = (char *)nvl_put_varint(at, value);
}

NVL_INLINE void nvl_pack_number(struct nvl_packer *packer, uint64_t number)
{
    nvl_pack_varint(packer, number + NVL_PACKED_BIAS, number + NVL_PACKED_BIAS < number);
}

NVL_INLINE void nvl_pack_integer(struct nvl_packer *packer, const struct nvl_type *type,
                                 const char *data)
{
    uint64_t bits = nvl_read_integer(type, data);
    nvl_pack_number(packer, type->form == NVL_TYPE_SIGNED ? bits << 1 ^ -(bits >> 63) : bits);
}

static inline void nvl_pack_absent(struct nvl_packer *packer)
{
    nvl_pack_varint(packer, NVL_PACKED_ABSENT, false);
}

/* One value of an entry whose type is no structure: `count` elements if it is text or bytes, else
 * one. The caller has checked that they can be read. */
void nvl_pack_value(struct nvl_packer *packer, const struct nvl_entry *entry, const char *data,
                    size_t count);

#endif
