/* packed.h - how extended payloads are stored: a layout, and values packed to match.
 *
 * docs/format.md has the specification. Neither holds a NUL, so both can be a trace's text.
 */
#ifndef NVL_PACKED_H
#define NVL_PACKED_H

#include <nvtxlite/event.h>

#include <string.h>

#define NVL_MAX_LAYOUT 8000 /* bytes, for one event */
#define NVL_MAX_PACKED 8000
#define NVL_MAX_NESTING 8 /* structures in one another */

/* What a line of a layout begins with. */
enum nvl_packed_code {
    NVL_PACKED_UNSIGNED = 'u',
    NVL_PACKED_SIGNED = 'i',
    NVL_PACKED_REAL = 'f',
    NVL_PACKED_HEX = 'x',
    NVL_PACKED_TEXT = 's',
    NVL_PACKED_STRUCT = '{',
    NVL_PACKED_END = '}',
    NVL_PACKED_ARRAY = '[', /* before one of the above */
    NVL_PACKED_NAME = '=',  /* of one value of the unsigned item above */
    NVL_PACKED_FLAG = '|',  /* of some of its bits */
};

/* Each value begins with a varint: this, or a number plus NVL_PACKED_BIAS. */
#define NVL_PACKED_ABSENT 1
#define NVL_PACKED_BIAS 2

/* The first bytes lie in number slots, where a payload that keeps changing makes no new text. */
#define NVL_PACKED_HEAD 24

/* `bytes` is a text, padded with NULs to more than NVL_PACKED_HEAD bytes. */
static inline void nvl_packed_store(union nvtxlite_fields *fields, const char *bytes)
{
    memcpy(&fields->range.payload, bytes, 8);
    memcpy(fields->range.packed, bytes + 8, 16);
    fields->range.packed_rest = bytes[NVL_PACKED_HEAD] ? bytes + NVL_PACKED_HEAD : NULL;
}

/* Sets `bytes` to the text that was stored, cut to the limit. */
static inline void nvl_packed_load(const union nvtxlite_fields *fields,
                                   char bytes[NVL_MAX_PACKED + 1])
{
    const char *rest = fields->range.packed_rest ? fields->range.packed_rest : "";
    memcpy(bytes, &fields->range.payload, 8);
    memcpy(bytes + 8, fields->range.packed, 16);
    size_t size = strnlen(rest, NVL_MAX_PACKED - NVL_PACKED_HEAD);
    memcpy(bytes + NVL_PACKED_HEAD, rest, size);
    bytes[NVL_PACKED_HEAD + size] = '\0';
}

#endif
