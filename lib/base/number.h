/* number.h - the bits of a plain payload or of a track's sample, as a typed value. */
#ifndef NVL_NUMBER_H
#define NVL_NUMBER_H

#include <nvtxlite/event.h>

#include <stdbool.h>

/* Sets the type and value of *field. Returns false if `type` is none of NVTX's six. */
static inline bool nvl_number_of(unsigned type, uint64_t bits, struct nvtxlite_field *field)
{
    union {
        uint32_t bits;
        float real;
    } single = {(uint32_t)bits};
    field->number = type == NVTXLITE_PAYLOAD_I32 ? (uint64_t)(int32_t)bits : bits;
    if (type == NVTXLITE_PAYLOAD_FLOAT)
        field->real = single.real;
    field->type =
        type == NVTXLITE_PAYLOAD_U64 || type == NVTXLITE_PAYLOAD_U32   ? NVTXLITE_FIELD_UNSIGNED
        : type == NVTXLITE_PAYLOAD_I64 || type == NVTXLITE_PAYLOAD_I32 ? NVTXLITE_FIELD_SIGNED
                                                                       : NVTXLITE_FIELD_REAL;
    return type >= NVTXLITE_PAYLOAD_U64 && type <= NVTXLITE_PAYLOAD_FLOAT;
}

/* A payload of type NVTXLITE_PAYLOAD_DOUBLE. */
static inline uint64_t nvl_real_bits(double value)
{
    return (struct nvtxlite_field){.real = value}.number;
}

/* The value of a field that is no text. A long double holds every 64-bit integer. */
static inline long double nvl_number_value(const struct nvtxlite_field *field)
{
    return field->type == NVTXLITE_FIELD_UNSIGNED ? (long double)field->number
           : field->type == NVTXLITE_FIELD_SIGNED ? (long double)field->integer
                                                  : field->real;
}

#define NVL_NUMBER_ROOM 32

/* The field's text, or its number in the fewest digits that give it back. */
const char *nvl_field_text(const struct nvtxlite_field *field, char room[NVL_NUMBER_ROOM]);

#endif
