#include "trace/two_bit_deltas.h"

#include "trace/format.h"

#include <errno.h>

#define VALUES 3 /* and the fourth code says that the byte is among the rest */
#define SAMPLES 1024u

/* Sets the commonest bytes. Returns whether nearly all are one of them. */
static bool choose(const struct nvl_buffer *times, uint8_t values[VALUES])
{
    unsigned counts[256] = {0}, covered = 0;
    size_t stride = (times->size / SAMPLES - 1) | 1; /* odd, to meet both pushes and pops */
    for (size_t i = 0; i < SAMPLES; i++)
        counts[times->data[i * stride]]++;
    for (unsigned code = 0; code < VALUES; code++) {
        unsigned best = 0;
        for (unsigned value = 1; value < NVL_COUNT(counts); value++)
            best = counts[value] > counts[best] ? value : best;
        values[code] = (uint8_t)best;
        covered += counts[best];
        counts[best] = 0;
    }
    return covered >= SAMPLES - SAMPLES / 16;
}

static bool has_rest(unsigned codes)
{
    return codes & codes >> 1 & 0x55;
}

bool nvl_two_bit_split(const struct nvl_buffer *times, struct nvl_buffer *common,
                       struct nvl_buffer *rest)
{
    uint8_t values[VALUES], code_of[256];
    size_t groups = times->size / 4;
    if (groups < SAMPLES || times->failed || !choose(times, values) ||
        !nvl_buffer_reserve(common, VALUES + groups) || !nvl_buffer_reserve(rest, times->size))
        return false;
    memset(code_of, VALUES, sizeof code_of);
    for (uint8_t code = 0; code < VALUES; code++)
        code_of[values[code]] = code;

    const uint8_t *in = times->data;
    uint8_t *out = mempcpy(common->data, values, VALUES), *other = rest->data;
    for (size_t group = 0; group < groups; group++, in += 4) {
        unsigned codes =
            code_of[in[0]] + 4 * code_of[in[1]] + 16 * (code_of[in[2]] + 4 * code_of[in[3]]);
        out[group] = (uint8_t)codes;
        for (int i = 0; NVL_UNLIKELY(has_rest(codes)); i++, codes >>= 2)
            if (codes % 4 == VALUES)
                *other++ = in[i];
    }
    common->size = VALUES + groups;
    rest->size = (size_t)((uint8_t *)mempcpy(other, in, times->size % 4) - rest->data);
    return true;
}

int nvl_two_bit_join(struct nvl_cursor common, struct nvl_cursor *times, struct nvl_buffer *room)
{
    const uint8_t *values = nvl_cursor_take(&common, VALUES);
    if (!values)
        return -EBADMSG;
    struct nvl_cursor rest = *times;
    size_t size = 4 * (size_t)(common.end - common.at);
    if (size > NVL_MAX_CHUNK)
        return -EFBIG;
    nvl_buffer_clear(room);
    if (!nvl_buffer_reserve(room, size + 1))
        return -ENOMEM;

    uint8_t spelled[256][4];
    for (unsigned codes = 0; codes < 256; codes++)
        for (unsigned i = 0; i < 4; i++)
            spelled[codes][i] = values[(codes >> 2 * i) % 4 % VALUES];
    for (uint8_t *out = room->data; common.at < common.end; out += 4) {
        unsigned codes = *common.at++;
        memcpy(out, spelled[codes], 4);
        for (int i = 0; NVL_UNLIKELY(has_rest(codes)); i++, codes >>= 2)
            if (codes % 4 == VALUES)
                out[i] = nvl_cursor_byte(&rest);
    }
    room->size = size;
    if (nvl_cursor_more(&rest))
        nvl_buffer_append(room, rest.at, (size_t)(rest.end - rest.at));
    *times = nvl_cursor_over(room->data, room->size);
    return room->failed ? -ENOMEM : rest.bad ? -EBADMSG : 0;
}
