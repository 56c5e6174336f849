/* partial.h - a report's figures from some files, in a form that adds up exactly.
 *
 * A partial is a list of records, each named by its parent, a type and two texts. Records of one
 * name add up whatever they stand for, so merging needs no report. They keep the order in which
 * they first came, parents before children. Durations are kept as each distinct value with its
 * count. A zeroed partial is empty. Functions that return int give 0 or a negative errno.
 */
#ifndef NVL_REPORT_PARTIAL_PARTIAL_H
#define NVL_REPORT_PARTIAL_PARTIAL_H

#include "base/dict.h"
#include "stats/distribution.h"

#define NVL_RECORD_SUMS 4

struct nvl_record_name {
    uint32_t parent; /* a record's number, from 1; 0 for none */
    uint8_t type;
    const char *first, *second; /* NULL stands for "" */
};

struct nvl_record {
    int64_t sums[NVL_RECORD_SUMS];        /* not negative; they stop at INT64_MAX */
    int64_t delta;                        /* adds as nvl_delta_add() does */
    NVL_ARRAY(struct nvl_repeat) repeats; /* in rising order */
    struct nvl_distribution binned;       /* what a flight recorder knew only by its bin */
    struct nvl_buffer list;               /* adds by appending */
};

struct nvl_partial {
    struct nvl_dict names;
    NVL_ARRAY(struct nvl_record) records; /* record N is item N - 1 */
    struct nvl_buffer key;
};

/* Returns the record's number, adding it if it is new; 0 without memory. */
uint32_t nvl_partial_open(struct nvl_partial *partial, struct nvl_record_name name);

/* The same, and adds to its sums. */
uint32_t nvl_partial_add(struct nvl_partial *partial, struct nvl_record_name name,
                         const int64_t sums[NVL_RECORD_SUMS]);

/* Its texts last as long as the partial. */
struct nvl_record_name nvl_partial_name(const struct nvl_partial *partial, uint32_t number);

/* Valid until a record is added. */
static inline struct nvl_record *nvl_partial_record(const struct nvl_partial *partial,
                                                    uint32_t number)
{
    return &partial->records.items[number - 1];
}

/* Adds a distribution's values, which it may reorder. */
int nvl_record_add_times(struct nvl_record *record, const struct nvl_distribution *times);

/* Fills an empty distribution, which the record must outlast. */
int nvl_record_times(const struct nvl_record *record, struct nvl_distribution *times);

/* Appends it as bytes, for the same version of this library to read. */
void nvl_partial_write(const struct nvl_partial *partial, struct nvl_buffer *out);

/* Adds those bytes. Returns -EPROTO for another version's, and -EBADMSG for damaged ones. */
int nvl_partial_read(struct nvl_partial *partial, const uint8_t *data, size_t size);

void nvl_partial_free(struct nvl_partial *partial);

#endif
