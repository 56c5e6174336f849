/* types.c - the predefined types, and how any type is written in a layout. */
#include "nvtx/extensions/types.h"

#include "base/packed.h"
#include "nvtx/extensions/registry.h"

#include <limits.h>
#include <math.h>

#define TYPE(form, size)                                                                           \
    {                                                                                              \
        NVL_TYPE_##form, size, size                                                                \
    }

/* By NVTX's numbers. The program shares our ABI, so its `long` is ours. */
static const struct nvl_type predefined[] = {
    [1] = {CHAR_MIN ? NVL_TYPE_SIGNED : NVL_TYPE_UNSIGNED, 1, 1},
    TYPE(UNSIGNED, 1),
    TYPE(SIGNED, sizeof(short)),
    TYPE(UNSIGNED, sizeof(short)),
    TYPE(SIGNED, sizeof(int)),
    TYPE(UNSIGNED, sizeof(int)),
    TYPE(SIGNED, sizeof(long)),
    TYPE(UNSIGNED, sizeof(long)),
    TYPE(SIGNED, sizeof(long long)),
    TYPE(UNSIGNED, sizeof(long long)),
    [11] = TYPE(SIGNED, 1),
    TYPE(UNSIGNED, 1),
    TYPE(SIGNED, 2),
    TYPE(UNSIGNED, 2),
    TYPE(SIGNED, 4),
    TYPE(UNSIGNED, 4),
    TYPE(SIGNED, 8),
    TYPE(UNSIGNED, 8),
    [19] = TYPE(REAL, sizeof(float)),
    TYPE(REAL, sizeof(double)),
    TYPE(REAL, sizeof(long double)),
    TYPE(UNSIGNED, sizeof(size_t)),
    TYPE(ADDRESS, sizeof(void *)),
    [24] = TYPE(UNSIGNED, sizeof(wchar_t)),
    TYPE(UNSIGNED, 1),
    TYPE(UNSIGNED, 2),
    TYPE(UNSIGNED, 4),
    [32] = TYPE(BYTES, 1),
    TYPE(WIDE, 16),
    TYPE(WIDE, 16),
    [42] = TYPE(REAL, 2),
    TYPE(REAL, 4),
    TYPE(REAL, 8),
    TYPE(WIDE, 16),
    [50] = TYPE(BFLOAT, 2),
    [52] = TYPE(REAL, 4),
    [68] = TYPE(CATEGORY, 4),
    TYPE(COLOR, 4),
    TYPE(SCOPE, 8),
    [71] = TYPE(UNSIGNED, 4), /* process and thread ids */
    TYPE(UNSIGNED, 8),
    TYPE(UNSIGNED, 4),
    TYPE(UNSIGNED, 8),
    [75] = TYPE(TEXT, 1),
    TYPE(TEXT, 1),
    TYPE(TEXT, 2),
    TYPE(TEXT, 4),
    [80] = TYPE(HANDLE, sizeof(nvtxStringHandle_t)),
};

const struct nvl_type *nvl_type_of(uint32_t domain, uint64_t id)
{
    if (id >= NVL_FIRST_STATIC_ID)
        return nvl_registered(NVL_SPACE_TYPES, domain, id);
    if (id == NVL_SCHEMA_RAW)
        return &predefined[32];
    return id < NVL_COUNT(predefined) && predefined[id].form ? &predefined[id] : NULL;
}

void nvl_entry_of_payload(struct nvl_entry *entry, const struct nvl_type *type, size_t size)
{
    *entry = (struct nvl_entry){type, .size = size, .name = "payload"};
    if (size == NVL_VARIES && type->form == NVL_TYPE_TEXT) {
        entry->shape = NVL_SHAPE_TERMINATED;
    } else if (size != NVL_VARIES) {
        entry->detail = size / type->size;
        bool sequence = type->form == NVL_TYPE_TEXT || type->form == NVL_TYPE_BYTES;
        entry->shape = sequence || entry->detail > 1 ? NVL_SHAPE_FIXED : NVL_SHAPE_SINGLE;
    }
}

size_t nvl_entry_layout(const struct nvl_entry *entry, char *out, size_t room)
{
    static const char codes[] = {
        [NVL_TYPE_UNSIGNED] = NVL_PACKED_UNSIGNED, [NVL_TYPE_SIGNED] = NVL_PACKED_SIGNED,
        [NVL_TYPE_ENUM] = NVL_PACKED_UNSIGNED,     [NVL_TYPE_CATEGORY] = NVL_PACKED_UNSIGNED,
        [NVL_TYPE_COLOR] = NVL_PACKED_HEX,         [NVL_TYPE_REAL] = NVL_PACKED_REAL,
        [NVL_TYPE_BFLOAT] = NVL_PACKED_REAL,       [NVL_TYPE_ADDRESS] = NVL_PACKED_HEX,
        [NVL_TYPE_WIDE] = NVL_PACKED_TEXT,         [NVL_TYPE_HANDLE] = NVL_PACKED_TEXT,
        [NVL_TYPE_SCOPE] = NVL_PACKED_TEXT,        [NVL_TYPE_TEXT] = NVL_PACKED_TEXT,
        [NVL_TYPE_BYTES] = NVL_PACKED_TEXT,        [NVL_TYPE_STRUCT] = NVL_PACKED_STRUCT,
        [NVL_TYPE_UNION] = NVL_PACKED_STRUCT,
    };
    const struct nvl_type *type = entry->type;
    const char *members = type->members ? type->members : "";
    if (strlen(entry->name) + strlen(members) + sizeof "[{\n}\n" > room)
        return 0;
    char *at = out;
    if (entry->shape && type->form != NVL_TYPE_TEXT && type->form != NVL_TYPE_BYTES)
        *at++ = NVL_PACKED_ARRAY;
    *at++ = codes[type->form];
    at = stpcpy(at, entry->name);
    *at++ = '\n';
    at = stpcpy(at, members);
    if (type->form >= NVL_TYPE_STRUCT)
        at = stpcpy(at, (char[]){NVL_PACKED_END, '\n', 0});
    return (size_t)(at - out);
}

static double half_value(unsigned bits)
{
    unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
    double value = exponent == 31 ? (fraction ? NAN : INFINITY)
                   : exponent     ? (1024.0 + fraction) * (1u << exponent) / (1 << 25)
                                  : (double)fraction / (1 << 24);
    return bits >> 15 ? -value : value;
}

double nvl_read_real(const struct nvl_type *type, const void *data)
{
    if (type->size > sizeof(double)) {
        long double wide;
        memcpy(&wide, data, sizeof wide);
        return (double)wide;
    }
    union {
        uint64_t bits;
        float single;
        double real;
    } value = {nvl_read_integer(type, data) << (type->form == NVL_TYPE_BFLOAT ? 16 : 0)};
    if (type->form == NVL_TYPE_REAL && type->size == 2)
        return half_value((unsigned)value.bits);
    return type->size == sizeof(double) ? value.real : value.single;
}
