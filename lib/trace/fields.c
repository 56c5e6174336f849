/* fields.c - an event's payloads as named values. Layouts and packed bytes are not trusted. */
#include "base/buffer.h"
#include "base/number.h"
#include "base/packed.h"
#include "base/schema.h"

#include <nvtxlite/reader.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_PATH 1024

struct decoder {
    const char *at; /* in the packed bytes, which end in a NUL */
    int (*each)(void *context, const struct nvtxlite_field *field);
    void *context;
    int status;
    struct nvl_buffer text;
    char path[MAX_PATH];
};

/* One line of a layout, with those that belong to it. */
struct item {
    char code;
    bool array;
    bool wrapped; /* in a structure of its own */
    const char *name;
    size_t name_size;
    const char *inside, *next; /* its members or enumerators, and the item after it */
};

static const char *next_line(const char *line)
{
    line = strchrnul(line, '\n');
    return line + (*line != '\0');
}

static bool is_enumerator(const char *line)
{
    return *line == NVL_PACKED_NAME || *line == NVL_PACKED_FLAG;
}

static struct item read_item(const char *line)
{
    struct item item = {.array = *line == NVL_PACKED_ARRAY};
    item.code = line[item.array];
    item.name = line + item.array + (item.code != '\0');
    item.name_size = (size_t)(strchrnul(item.name, '\n') - item.name);
    line = item.inside = next_line(line);
    for (size_t open = item.code == NVL_PACKED_STRUCT; *line && (open || is_enumerator(line));
         line = next_line(line)) {
        open += line[*line == NVL_PACKED_ARRAY] == NVL_PACKED_STRUCT;
        open -= *line == NVL_PACKED_END;
    }
    item.next = line;
    return item;
}

/* A structure of one plain value stands for that value. Python wraps each of NumPy's types so. */
static void unwrap(struct item *item)
{
    if (item->code != NVL_PACKED_STRUCT || *item->inside == NVL_PACKED_END)
        return;
    struct item only = read_item(item->inside);
    if (only.array || only.code == NVL_PACKED_STRUCT || *only.next != NVL_PACKED_END)
        return;
    item->code = only.code;
    item->inside = only.inside;
    item->wrapped = true;
}

static void give_up(struct decoder *decoder)
{
    decoder->at = "";
}

/* Returns false for an absent value, and at the end of the bytes. */
static bool read_number(struct decoder *decoder, uint64_t *number)
{
    __uint128_t value = 0;
    for (unsigned shift = 0; shift < 70 && *decoder->at; shift += 7) {
        unsigned char byte = (unsigned char)*decoder->at++;
        value |= (__uint128_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *number = (uint64_t)(value - NVL_PACKED_BIAS);
            return value >= NVL_PACKED_BIAS;
        }
    }
    give_up(decoder);
    return false;
}

/* Appends the value's name, or those of its flags. Returns false if it has none. */
static bool spell_enumerator(struct nvl_buffer *text, const char *lines, uint64_t value)
{
    size_t start = text->size;
    uint64_t left = value;
    for (const char *line = lines; is_enumerator(line); line = next_line(line)) {
        char *name;
        uint64_t bits = strtoull(line + 1, &name, 16);
        name += *name == ' ';
        size_t size = (size_t)(strchrnul(name, '\n') - name);
        if (bits == value) {
            text->size = start;
            nvl_buffer_append(text, name, size);
            return true;
        }
        if (*line == NVL_PACKED_FLAG && bits & left && (bits & value) == bits) {
            nvl_buffer_append(text, "|", left != value);
            nvl_buffer_append(text, name, size);
            left &= ~bits;
        }
    }
    if (left && left != value)
        nvl_buffer_printf(text, "|%#" PRIx64, left);
    return left != value;
}

/* Reads a value that is no structure. One that is text is appended to decoder->text. */
static bool read_value(struct decoder *decoder, const struct item *item,
                       struct nvtxlite_field *field)
{
    uint64_t number;
    if ((item->wrapped && !read_number(decoder, &number)) || !read_number(decoder, &number))
        return false;
    field->type = NVTXLITE_FIELD_TEXT;
    switch (item->code) {
    case NVL_PACKED_UNSIGNED:
        if (!spell_enumerator(&decoder->text, item->inside, number))
            *field = (struct nvtxlite_field){.type = NVTXLITE_FIELD_UNSIGNED, .number = number};
        return true;
    case NVL_PACKED_SIGNED:
        return nvl_number_of(NVTXLITE_PAYLOAD_I64, number >> 1 ^ -(number & 1), field);
    case NVL_PACKED_REAL:
        return nvl_number_of(NVTXLITE_PAYLOAD_DOUBLE, __builtin_bswap64(number), field);
    case NVL_PACKED_HEX:
        nvl_buffer_printf(&decoder->text, "0x%" PRIx64, number);
        return true;
    case NVL_PACKED_TEXT:
        number = strnlen(decoder->at, NVL_MIN(number, NVL_MAX_PACKED));
        nvl_buffer_append(&decoder->text, decoder->at, number);
        decoder->at += number;
        return true;
    default:
        give_up(decoder);
        return false;
    }
}

static void spell_list(struct decoder *decoder, const struct item *item, uint64_t count)
{
    struct nvl_buffer *text = &decoder->text;
    nvl_buffer_append(text, "[", 1);
    for (uint64_t i = 0; i < count; i++) {
        struct nvtxlite_field element;
        char room[NVL_NUMBER_ROOM];
        nvl_buffer_append(text, ", ", i ? 2 : 0);
        if (!*decoder->at) {
            nvl_buffer_printf(text, NVL_CUT_MARK);
            break;
        }
        if (!read_value(decoder, item, &element))
            nvl_buffer_printf(text, "unknown");
        else if (element.type != NVTXLITE_FIELD_TEXT)
            nvl_buffer_printf(text, "%s", nvl_field_text(&element, room));
    }
    nvl_buffer_append(text, "]", 1);
}

static void deliver(struct decoder *decoder, const struct item *item, uint64_t count)
{
    struct nvtxlite_field field = {.type = NVTXLITE_FIELD_TEXT};
    decoder->text.size = 0;
    if (item->array)
        spell_list(decoder, item, count);
    else if (!read_value(decoder, item, &field))
        return;
    if (field.type == NVTXLITE_FIELD_TEXT) {
        nvl_buffer_append(&decoder->text, "", 1);
        field.text = (const char *)decoder->text.data;
    }
    field.name = decoder->path;
    decoder->status = decoder->text.failed ? -ENOMEM : decoder->each(decoder->context, &field);
}

/* Returns the new length of the path, which is cut where it outgrows its room. */
static size_t extend_path(struct decoder *decoder, size_t length, const char *text, size_t size)
{
    size = NVL_MIN(size, MAX_PATH - 1 - length);
    memcpy(decoder->path + length, text, size);
    decoder->path[length + size] = '\0';
    return length + size;
}

/* Each turn of either loop takes a byte or more, so the work is bounded by the bytes. */
static void decode_items(struct decoder *decoder, const char *line, size_t prefix, unsigned depth)
{
    if (depth > NVL_MAX_NESTING)
        give_up(decoder);
    while (*line && *line != NVL_PACKED_END && *decoder->at && !decoder->status) {
        struct item item = read_item(line);
        line = item.next;
        unwrap(&item);
        size_t length = extend_path(decoder, prefix, item.name, item.name_size);
        uint64_t count = 1, unused;
        if (item.array && !read_number(decoder, &count))
            continue;
        if (item.code != NVL_PACKED_STRUCT) {
            deliver(decoder, &item, count);
            continue;
        }
        for (uint64_t i = 0; i < count && *decoder->at && !decoder->status; i++) {
            char step[32] = ".";
            if (item.array)
                snprintf(step, sizeof step, "[%" PRIu64 "].", i);
            if (read_number(decoder, &unused))
                decode_items(decoder, item.inside, extend_path(decoder, length, step, strlen(step)),
                             depth + 1);
        }
    }
}

static int decode(const union nvtxlite_fields *fields,
                  int (*each)(void *context, const struct nvtxlite_field *field), void *context)
{
    if (!fields || !fields->range.layout ||
        strnlen(fields->range.layout, NVL_MAX_LAYOUT + 1) > NVL_MAX_LAYOUT)
        return 0;
    char bytes[NVL_MAX_PACKED + 1];
    nvl_packed_load(fields, bytes);
    struct decoder decoder = {bytes, each, context};
    decode_items(&decoder, fields->range.layout, 0, 0);
    nvl_buffer_free(&decoder.text);
    return decoder.status;
}

/* The arguments of a call or of GPU work are a layout, an empty line, and the packed bytes. */
static int decode_arguments(const char *arguments,
                            int (*each)(void *context, const struct nvtxlite_field *field),
                            void *context)
{
    const char *end = arguments ? strstr(arguments, "\n\n") : NULL;
    if (!end || end - arguments > NVL_MAX_LAYOUT ||
        strnlen(end + 2, NVL_MAX_PACKED + 1) > NVL_MAX_PACKED)
        return 0;
    char layout[NVL_MAX_LAYOUT + 1];
    *(char *)mempcpy(layout, arguments, (size_t)(end - arguments)) = '\0';
    struct decoder decoder = {end + 2, each, context};
    decode_items(&decoder, layout, 0, 0);
    nvl_buffer_free(&decoder.text);
    return decoder.status;
}

int nvtxlite_event_fields(const struct nvtxlite_event *event,
                          const union nvtxlite_fields *end_fields,
                          int (*each)(void *context, const struct nvtxlite_field *field),
                          void *context)
{
    if (event->kind >= NVTXLITE_CUDA_API && event->kind <= NVTXLITE_GRAPH && event->fields)
        return decode_arguments(event->fields->gpu.arguments, each, context);
    if (event->kind > NVTXLITE_SYNC_DESTROY)
        return 0;
    struct nvtxlite_field plain = {.name = "payload"};
    uint64_t bits = event->fields ? event->fields->range.payload : 0;
    int status = nvl_number_of(event->payload_type, bits, &plain)
                     ? each(context, &plain)
                     : decode(event->fields, each, context);
    return status ? status : decode(end_fields, each, context);
}
