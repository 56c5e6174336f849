/* batch.h - rows gathered into columns in Arrow's layout, and handed on a batch at a time.
 *
 * Add the columns, then set each row's cells and end it. A cell that is not set is null. Text
 * becomes valid UTF-8 as it does in JSON. The first failure stays in `status`.
 */
#ifndef NVL_EXPORT_ARROW_BATCH_H
#define NVL_EXPORT_ARROW_BATCH_H

#include "base/dict.h"
#include "base/map.h"

enum nvl_vector_type {
    NVL_VECTOR_INTEGER, /* int64 */
    NVL_VECTOR_REAL,    /* float64 */
    NVL_VECTOR_NAME,    /* int32 indexes into a dictionary, which is the batch's own */
    NVL_VECTOR_TEXT,
};

struct nvl_vector {
    char *name;
    enum nvl_vector_type type;
    size_t set;     /* how many cells */
    uint8_t *valid; /* a bit for each row */
    void *values;
    struct nvl_buffer offsets, text; /* of the rows' strings, or of the dictionary's */
    struct nvl_dict names;
    struct nvl_map places; /* the address of a lasting text to its index, plus 1 */
};

struct nvl_batch {
    /* Set by whoever reads the batches. The buffers are valid during the call only. A nonzero
     * result is a failure. */
    int (*deliver)(void *context, const struct nvl_batch *batch);
    void *context;
    size_t limit; /* of rows, above 0; long texts end a batch sooner */

    const char *title; /* of a report's table */
    bool continues;    /* as a table's */
    size_t number;     /* of batches delivered with these columns */
    size_t rows, text_bytes;
    NVL_ARRAY(struct nvl_vector) columns;
    struct nvl_buffer clean;
    int status;
};

void nvl_batch_column(struct nvl_batch *batch, const char *name, enum nvl_vector_type type);

static inline void nvl_batch_mark(struct nvl_batch *batch, struct nvl_vector *vector)
{
    vector->valid[batch->rows / 8] |= (uint8_t)(1U << batch->rows % 8);
    vector->set++;
}

static inline bool nvl_batch_has(const struct nvl_batch *batch, size_t column)
{
    return batch->columns.items[column].valid[batch->rows / 8] >> batch->rows % 8 & 1;
}

static inline void nvl_batch_integer(struct nvl_batch *batch, size_t column, int64_t value)
{
    ((int64_t *)batch->columns.items[column].values)[batch->rows] = value;
    nvl_batch_mark(batch, &batch->columns.items[column]);
}

static inline void nvl_batch_real(struct nvl_batch *batch, size_t column, double value)
{
    ((double *)batch->columns.items[column].values)[batch->rows] = value;
    nvl_batch_mark(batch, &batch->columns.items[column]);
}

/* For either type of text. One that is `lasting` is known by its address. */
void nvl_batch_text(struct nvl_batch *batch, size_t column, const char *text, bool lasting);

/* Returns `status`. */
int nvl_batch_end_row(struct nvl_batch *batch);

/* Unless there was a failure, delivers the last rows, or one empty batch if there were none. Frees
 * the columns either way, after which others may be added. Returns `status`. */
int nvl_batch_finish(struct nvl_batch *batch);

#endif
