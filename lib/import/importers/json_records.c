#include "import/importers/json_records.h"

#include "import/importers/json_repair.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>
#include <zlib.h>

#define BLOCK (256 << 10)
#define MAX_DEPTH 256
#define MAX_MEMBERS 256
#define NOWHERE UINT32_MAX

/* Paths form a tree. A node is a number in `steps`, plus 1, and the record itself is node 0. */
struct reader {
    struct nvl_json *json;
    struct nvl_dict steps; /* a key or an index, tagged with the node above it */
    struct nvl_map leaves; /* a node -> its path's index, plus 1 */
    struct level {
        uint32_t node, index;
        bool array;
    } levels[MAX_DEPTH];
    unsigned depth, record_depth; /* the latter is 0 outside a record */
    uint32_t keyed;               /* the node of the last key */
    char section[64];
    bool done;
    uint64_t line;
};

bool nvl_decimal(const char *text, int scale, int64_t *out)
{
    if (!text)
        return false;
    bool negative = *text == '-';
    const char *digits = text + negative, *end = digits;
    while (isdigit((unsigned char)*end))
        end++;
    long wanted = end - digits + scale; /* digits before the point of the result */
    if (end == digits)
        return false;
    if (*end == '.')
        for (end++; isdigit((unsigned char)*end);)
            end++;
    char *rest = (char *)end;
    long exponent = *end == 'e' || *end == 'E' ? strtol(end + 1, &rest, 10) : 0;
    if (*rest || rest == end + 1)
        return false;
    wanted += NVL_MAX(-1000, NVL_MIN(exponent, 1000));

    int64_t value = 0;
    for (; wanted >= 0; wanted--) {
        digits += digits < end && *digits == '.';
        int digit = digits < end ? *digits++ - '0' : 0;
        if ((wanted && __builtin_mul_overflow(value, 10, &value)) ||
            __builtin_add_overflow(value, wanted ? digit : digit >= 5, &value))
            return false;
    }
    *out = negative ? -value : value;
    return true;
}

static int plant_paths(struct reader *reader)
{
    for (size_t i = 0; i < reader->json->path_count; i++) {
        int64_t node = 0;
        for (const char *at = reader->json->paths[i]; *at; at += *at == '.') {
            size_t size = strcspn(at, ".");
            node = nvl_dict_add(&reader->steps, (uint32_t)node, at, size) + 1;
            if (node <= 0)
                return -ENOMEM;
            at += size;
        }
        if (nvl_map_put(&reader->leaves, (uint64_t)node, 0, i + 1))
            return -ENOMEM;
    }
    return 0;
}

static uint32_t child(const struct reader *reader, uint32_t node, const void *step, size_t size)
{
    int64_t number = node == NOWHERE ? -1 : nvl_dict_find(&reader->steps, node, step, size);
    return number < 0 ? NOWHERE : (uint32_t)number + 1;
}

/* The node of the value that begins, within a record. */
static uint32_t next_node(struct reader *reader)
{
    struct level *level = &reader->levels[reader->depth - 1];
    if (!level->array)
        return reader->keyed;
    char digit = (char)('0' + level->index);
    level->index += level->index < 10;
    return child(reader, level->node, &digit, 1);
}

static int deliver(struct reader *reader)
{
    struct nvl_json *json = reader->json;
    if (!json->builder->status)
        json->record(json->context, reader->levels[0].array ? NULL : reader->section);
    json->serial++;
    return !json->builder->status;
}

static int on_text(void *context, const unsigned char *text, size_t size)
{
    struct reader *reader = context;
    struct nvl_json *json = reader->json;
    bool alone = !reader->record_depth;
    if (alone && (reader->depth != 1 || reader->levels[0].array))
        return 1;
    uint64_t path = nvl_map_get(&reader->leaves, alone ? 0 : next_node(reader), 0);
    if (!path || !text)
        return 1;
    struct nvl_json_value *value = &json->values[path - 1];
    value->serial = json->serial;
    value->text.size = 0;
    /* Our text ends at a NUL, so one within it becomes U+FFFD. */
    for (const unsigned char *nul; (nul = memchr(text, 0, size)); text = nul + 1) {
        nvl_buffer_append(&value->text, text, (size_t)(nul - text));
        nvl_buffer_append(&value->text, "\xef\xbf\xbd", 3);
        size -= (size_t)(nul + 1 - text);
    }
    nvl_buffer_append(&value->text, text, size);
    nvl_buffer_append(&value->text, "", 1);
    if (value->text.failed)
        return !nvl_trace_builder_check(json->builder, -ENOMEM);
    return alone ? deliver(reader) : 1;
}

static int on_number(void *context, const char *text, size_t size)
{
    return on_text(context, (const unsigned char *)text, size);
}

static int on_boolean(void *context, int value)
{
    return value ? on_number(context, "true", 4) : on_number(context, "false", 5);
}

static int on_null(void *context)
{
    return on_text(context, NULL, 0);
}

static int on_key(void *context, const unsigned char *key, size_t size)
{
    struct reader *reader = context;
    struct nvl_json *json = reader->json;
    if (reader->depth > 1) {
        reader->keyed = child(reader, reader->levels[reader->depth - 1].node, key, size);
        return 1;
    }
    size = NVL_MIN(size, sizeof reader->section - 1);
    *(char *)mempcpy(reader->section, key, size) = 0;
    return nvl_dict_count(&json->members) >= MAX_MEMBERS ||
           !nvl_trace_builder_check(json->builder,
                                    nvl_dict_intern(&json->members, reader->section) ? 0 : -ENOMEM);
}

static int enter(struct reader *reader, bool array)
{
    struct nvl_trace_builder *builder = reader->json->builder;
    if (reader->depth == MAX_DEPTH) {
        nvl_trace_builder_fail(builder, -E2BIG,
                               "%s nests JSON deeper than the limit of %d; flatten it",
                               builder->path, MAX_DEPTH);
        return 0;
    }
    uint32_t node = reader->record_depth ? next_node(reader) : NOWHERE;
    if (!reader->record_depth && !array && reader->depth) {
        reader->record_depth = reader->depth + 1;
        node = 0;
    }
    reader->levels[reader->depth++] = (struct level){node, 0, array};
    return 1;
}

static int on_object(void *context)
{
    return enter(context, false);
}

static int on_array(void *context)
{
    return enter(context, true);
}

static int on_end(void *context)
{
    struct reader *reader = context;
    bool record = reader->depth-- == reader->record_depth;
    reader->done = !reader->depth;
    if (!record)
        return 1;
    reader->record_depth = 0;
    return deliver(reader);
}

static void parse(struct reader *reader, yajl_handle parser, const struct nvl_buffer *text)
{
    struct nvl_trace_builder *builder = reader->json->builder;
    if (!text->size)
        return;
    yajl_status status = yajl_parse(parser, text->data, text->size);
    const uint8_t *end = text->data + NVL_MIN(yajl_get_bytes_consumed(parser), text->size);
    for (const uint8_t *at = text->data; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        reader->line++;
    if (status != yajl_status_error)
        return;
    char *why = (char *)yajl_get_error(parser, 0, NULL, 0);
    nvl_trace_builder_fail(
        builder, -EBADMSG,
        "%s is not valid JSON at line %" PRIu64 " (%.*s); mend it there, or cut the "
        "file before that place",
        builder->path, reader->line, why ? (int)strcspn(why, "\n") : 0, why ? why : "");
    yajl_free_error(parser, (unsigned char *)why);
}

static void feed(struct reader *reader, yajl_handle parser, gzFile file, uint64_t size,
                 uint8_t *block)
{
    struct nvl_trace_builder *builder = reader->json->builder;
    struct nvl_json_repair repair = {0};
    gzrewind(file);
    bool first = true;
    for (int got; block && !builder->status && (got = gzread(file, block, BLOCK)) > 0;
         first = false) {
        size_t mark = first && got >= 3 && !memcmp(block, "\xef\xbb\xbf", 3) ? 3 : 0;
        repair.out.size = 0;
        nvl_json_repair(&repair, block + mark, (size_t)got - mark);
        if (!nvl_trace_builder_check(builder, repair.out.failed ? -ENOMEM : 0))
            parse(reader, parser, &repair.out);
        if (repair.overlong)
            nvl_trace_builder_fail(
                builder, -E2BIG,
                "%s has a number over the limit of %zu characters at line %" PRIu64 "; shorten it",
                builder->path, sizeof repair.held - 1, reader->line);
        nvl_trace_builder_progress(builder, NVL_MIN((double)gzoffset(file) / (double)size, 1));
    }
    int code;
    const char *why = gzerror(file, &code);
    if (code != Z_OK && code != Z_BUF_ERROR) /* the latter is a file that ends early */
        nvl_trace_builder_fail(builder, -EBADMSG, "cannot read %s: %s; copy it again",
                               builder->path,
                               strchr(why, ' ') && *why == '<' ? strchr(why, ' ') + 1 : why);
    if (repair.repairs)
        nvl_trace_builder_note(
            builder, NVTXLITE_WARNING,
            "is not strict JSON: bare control characters, quotes, backslashes or NaN "
            "were read as text, %" PRIu64 " in all",
            repair.repairs);
    nvl_buffer_free(&repair.out);
}

void nvl_json_read(struct nvl_json *json, gzFile file, uint64_t size)
{
    static const yajl_callbacks callbacks = {on_null,   on_boolean, NULL,      NULL,
                                             on_number, on_text,    on_object, on_key,
                                             on_end,    on_array,   on_end};
    struct reader reader = {json, .line = 1};
    json->serial = 1;
    json->values = calloc(json->path_count, sizeof *json->values);
    uint8_t *block = malloc(BLOCK);
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reader);
    if (!nvl_trace_builder_check(
            json->builder, json->values && block && parser ? plant_paths(&reader) : -ENOMEM)) {
        yajl_config(parser, yajl_dont_validate_strings, 1); /* a name may hold any bytes */
        feed(&reader, parser, file, size, block);
    }
    json->cut = !reader.done;
    /* A tracer that appends to an array need never close it, so this is no sign of loss. */
    if (json->cut && reader.depth == 1 && reader.levels[0].array)
        nvl_trace_builder_note(json->builder, NVTXLITE_INFO,
                               "has no closing bracket, so it may be cut off");
    else if (json->cut)
        nvl_trace_builder_loss(json->builder, NVTXLITE_UNKNOWN,
                               "is cut off; copy or record it again");

    if (parser)
        yajl_free(parser);
    free(block);
    for (size_t i = 0; json->values && i < json->path_count; i++)
        nvl_buffer_free(&json->values[i].text);
    free(json->values);
    nvl_dict_free(&reader.steps);
    nvl_map_free(&reader.leaves);
}
