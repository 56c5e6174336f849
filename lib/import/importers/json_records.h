/* json_records.h - a JSON file of any size, as a stream of flat records.
 *
 * A record is an object in the top-level array, or in or under a member of the top-level object. A
 * plain value there is a record too, whose one path is "". Of a record, only the values whose paths
 * were asked for are kept. A path is such as "args.grid.0".
 */
#ifndef NVL_IMPORT_IMPORTERS_JSON_RECORDS_H
#define NVL_IMPORT_IMPORTERS_JSON_RECORDS_H

#include "import/trace_builder.h"

struct gzFile_s;

struct nvl_json {
    struct nvl_trace_builder *builder;
    const char *const *paths;
    size_t path_count;
    /* `section` is the top-level member's name, or NULL in a top-level array. */
    void (*record)(void *context, const char *section);
    void *context;

    /* Set by reading. */
    bool cut;                /* the file ended early */
    struct nvl_dict members; /* of the top-level object, up to a few hundred */
    struct nvl_json_value {
        uint64_t serial; /* of the last record that had it */
        struct nvl_buffer text;
    } * values;
    uint64_t serial;
};

/* Reads the file from its start. The caller frees `members`. */
void nvl_json_read(struct nvl_json *json, struct gzFile_s *file, uint64_t size);

/* A value of the present record as text, by the index of its path; NULL if it has none or null. */
static inline const char *nvl_json_text(const struct nvl_json *json, size_t path)
{
    const struct nvl_json_value *value = &json->values[path];
    return value->serial == json->serial ? (const char *)value->text.data : NULL;
}

/* Sets *out to the decimal number times 10^scale, rounded to the nearest integer, with no floating
 * point on the way. False, leaving *out, for NULL, for other text, and past 2^63. */
bool nvl_decimal(const char *text, int scale, int64_t *out);

/* The value as an integer, or `otherwise`. */
static inline int64_t nvl_json_number(const struct nvl_json *json, size_t path, int64_t otherwise)
{
    nvl_decimal(nvl_json_text(json, path), 0, &otherwise);
    return otherwise;
}

#endif
