#include "import/importers/json_repair.h"

#include <nvtxlite/writer.h>

#include <ctype.h>
#include <string.h>
#include <strings.h>

static void put(struct nvl_json_repair *repair, const void *data, size_t size)
{
    nvl_buffer_append(&repair->out, data, size);
}

static void put_byte(struct nvl_json_repair *repair, uint8_t byte)
{
    if (nvl_buffer_reserve(&repair->out, 1))
        repair->out.data[repair->out.size++] = byte;
}

/* `weight` is no more than the bytes that the piece stands for. */
static void put_in_string(struct nvl_json_repair *repair, const void *data, size_t size,
                          size_t weight)
{
    if (repair->length <= NVTXLITE_MAX_TEXT)
        put(repair, data, size);
    repair->length += weight;
}

/* A byte that was meant as itself. */
static void put_literal(struct nvl_json_repair *repair, uint8_t byte)
{
    const char escape[] = {
        '\\', 'u', '0', '0', (char)('0' + (byte >> 4)), "0123456789abcdef"[byte & 15]};
    if (byte < ' ' || byte == '"' || byte == '\\')
        put_in_string(repair, escape, sizeof escape, 1);
    else
        put_in_string(repair, &byte, 1, 1);
}

/* What was held is no escape, or no end of the string, after all. */
static void release_as_text(struct nvl_json_repair *repair, uint8_t first)
{
    repair->repairs++;
    put_literal(repair, first);
    for (size_t i = 0; i < repair->held_size; i++)
        put_literal(repair, (uint8_t)repair->held[i]);
    repair->state = NVL_JSON_STRING;
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static bool in_word(uint8_t byte)
{
    return (unsigned)(byte - '0') < 10 || (unsigned)((byte | 32) - 'a') < 26 || byte == '.' ||
           byte == '-' || byte == '+';
}

/* Each state takes what it can from `at`, which is before `end`, and returns where it stopped. */

static const uint8_t *between(struct nvl_json_repair *repair, const uint8_t *at)
{
    if (repair->comma && !is_space(*at)) {
        /* Chrome's format allows a last comma, so that is no repair. */
        if (*at != ']' && *at != '}')
            put_byte(repair, ',');
        repair->comma = false;
    }
    repair->held_size = repair->length = 0;
    if (in_word(*at)) {
        repair->state = NVL_JSON_WORD;
        return at;
    }
    if (*at == '"')
        repair->state = NVL_JSON_STRING;
    if (*at == ',')
        repair->comma = true;
    else if (*at != ' ')
        put_byte(repair, *at);
    return at + 1;
}

static const uint8_t *word(struct nvl_json_repair *repair, const uint8_t *at, const uint8_t *end)
{
    for (; at < end && in_word(*at); at++) {
        if (repair->held_size == sizeof repair->held - 1) {
            repair->overlong = true;
            return end;
        }
        repair->held[repair->held_size++] = (char)*at;
    }
    if (at == end)
        return at;
    repair->held[repair->held_size] = 0;
    const char *bare = repair->held + (*repair->held == '-');
    bool special = *bare > '9' && (!strcasecmp(bare, "nan") || !strcasecmp(bare, "inf") ||
                                   !strcasecmp(bare, "infinity"));
    repair->repairs += special;
    put(repair, "\"", special);
    put(repair, repair->held, repair->held_size);
    put_byte(repair, special ? '"' : ' ');
    repair->state = NVL_JSON_BETWEEN;
    return at;
}

static const uint8_t *string(struct nvl_json_repair *repair, const uint8_t *at, const uint8_t *end)
{
    const uint8_t *start = at;
    while (at < end && *at >= ' ' && *at != '"' && *at != '\\')
        at++;
    put_in_string(repair, start, (size_t)(at - start), (size_t)(at - start));
    if (at == end)
        return at;
    repair->held_size = 0;
    if (*at < ' ')
        release_as_text(repair, *at);
    else
        repair->state = *at == '"' ? NVL_JSON_QUOTE : NVL_JSON_ESCAPE;
    return at + 1;
}

static const uint8_t *escape(struct nvl_json_repair *repair, const uint8_t *at)
{
    if (repair->held_size ? !isxdigit(*at) : !*at || !strchr("\"\\/bfnrtu", *at)) {
        release_as_text(repair, '\\');
        return at;
    }
    repair->held[repair->held_size++] = (char)*at;
    if (repair->held[0] != 'u' || repair->held_size == strlen("u0000")) {
        put_in_string(repair, "\\", 1, 0);
        put_in_string(repair, repair->held, repair->held_size, 1);
        repair->state = NVL_JSON_STRING;
    }
    return at + 1;
}

static const uint8_t *quote(struct nvl_json_repair *repair, const uint8_t *at)
{
    if (is_space(*at) && repair->held_size < sizeof repair->held) {
        repair->held[repair->held_size++] = (char)*at;
        return at + 1;
    }
    if (*at == ':' || *at == ',' || *at == '}' || *at == ']' || is_space(*at)) {
        put_byte(repair, '"');
        put(repair, repair->held, repair->held_size);
        repair->state = NVL_JSON_BETWEEN;
    } else {
        release_as_text(repair, '"');
    }
    return at;
}

void nvl_json_repair(struct nvl_json_repair *repair, const uint8_t *data, size_t size)
{
    for (const uint8_t *at = data, *end = data + size; at < end;) {
        switch (repair->state) {
        case NVL_JSON_BETWEEN:
            at = between(repair, at);
            break;
        case NVL_JSON_WORD:
            at = word(repair, at, end);
            break;
        case NVL_JSON_STRING:
            at = string(repair, at, end);
            break;
        case NVL_JSON_ESCAPE:
            at = escape(repair, at);
            break;
        case NVL_JSON_QUOTE:
            at = quote(repair, at);
            break;
        }
    }
}
