#include "export/arrow/batch.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

#define MAX_TEXT (32 << 20) /* bytes in a batch, far below what its offsets can hold */

static void fail(struct nvl_batch *batch, int status)
{
    batch->status = batch->status ? batch->status : status;
}

/* Lasts until the next call. */
static const char *clean(struct nvl_batch *batch, const char *text)
{
    nvl_buffer_clear(&batch->clean);
    nvl_text_utf8(&batch->clean, text);
    nvl_buffer_append(&batch->clean, "", 1);
    fail(batch, batch->clean.failed ? -ENOMEM : 0);
    return batch->clean.failed ? "" : (const char *)batch->clean.data;
}

static void end_string(struct nvl_vector *vector)
{
    nvl_buffer_append(&vector->offsets, &(int32_t){(int32_t)vector->text.size}, sizeof(int32_t));
}

void nvl_batch_column(struct nvl_batch *batch, const char *name, enum nvl_vector_type type)
{
    struct nvl_vector *vector = NVL_ARRAY_PUSH(batch->columns);
    if (vector) {
        *vector = (struct nvl_vector){strdup(clean(batch, name)), type,
                                      .valid = calloc(batch->limit / 8 + 1, 1),
                                      .values = calloc(batch->limit, sizeof(int64_t))};
        end_string(vector);
    }
    fail(batch, vector && vector->name && vector->valid && vector->values ? 0 : -ENOMEM);
}

static void add_string(struct nvl_batch *batch, struct nvl_vector *vector, const char *text)
{
    nvl_buffer_append(&vector->text, text, strlen(text));
    batch->text_bytes += strlen(text);
}

/* Two texts may clean to the same one, which a dictionary must hold once. */
static int64_t index_of(struct nvl_batch *batch, struct nvl_vector *vector, const char *text)
{
    text = clean(batch, text);
    size_t known = nvl_dict_count(&vector->names);
    int64_t index = nvl_dict_add(&vector->names, 0, text, strlen(text));
    if (index == (int64_t)known) {
        add_string(batch, vector, text);
        end_string(vector);
    }
    fail(batch, index < 0 ? -ENOMEM : 0);
    return index;
}

void nvl_batch_text(struct nvl_batch *batch, size_t column, const char *text, bool lasting)
{
    struct nvl_vector *vector = &batch->columns.items[column];
    nvl_batch_mark(batch, vector);
    if (vector->type == NVL_VECTOR_TEXT) {
        add_string(batch, vector, clean(batch, text));
        return;
    }
    int64_t index = lasting ? (int64_t)nvl_map_get(&vector->places, (uintptr_t)text, 0) - 1 : -1;
    if (index < 0) {
        index = index_of(batch, vector, text);
        if (lasting && index >= 0)
            fail(batch, nvl_map_put(&vector->places, (uintptr_t)text, 0, (uint64_t)index + 1));
    }
    ((int32_t *)vector->values)[batch->rows] = (int32_t)index;
}

static void deliver(struct nvl_batch *batch)
{
    for (size_t i = 0; i < batch->columns.count; i++)
        if (batch->columns.items[i].offsets.failed || batch->columns.items[i].text.failed)
            fail(batch, -ENOMEM);
    if (!batch->status)
        batch->status = batch->deliver(batch->context, batch);
    batch->number++;
}

int nvl_batch_end_row(struct nvl_batch *batch)
{
    struct nvl_vector *columns = batch->columns.items;
    for (size_t i = 0; i < batch->columns.count; i++)
        if (columns[i].type == NVL_VECTOR_TEXT)
            end_string(&columns[i]);
    if (++batch->rows < batch->limit && batch->text_bytes < MAX_TEXT)
        return batch->status;
    deliver(batch);
    for (struct nvl_vector *vector = columns; vector < columns + batch->columns.count; vector++) {
        if (vector->set) {
            memset(vector->valid, 0, batch->rows / 8 + 1);
            memset(vector->values, 0, batch->rows * sizeof(int64_t));
        }
        vector->set = vector->offsets.size = vector->text.size = 0;
        end_string(vector);
        nvl_dict_free(&vector->names);
        nvl_map_clear(&vector->places);
    }
    batch->rows = batch->text_bytes = 0;
    return batch->status;
}

int nvl_batch_finish(struct nvl_batch *batch)
{
    if (batch->rows || !batch->number)
        deliver(batch);
    for (size_t i = 0; i < batch->columns.count; i++) {
        struct nvl_vector *vector = &batch->columns.items[i];
        free(vector->name);
        free(vector->valid);
        free(vector->values);
        nvl_buffer_free(&vector->offsets);
        nvl_buffer_free(&vector->text);
        nvl_dict_free(&vector->names);
        nvl_map_free(&vector->places);
    }
    free(batch->columns.items);
    nvl_buffer_free(&batch->clean);
    *batch =
        (struct nvl_batch){batch->deliver, batch->context, batch->limit, .status = batch->status};
    return batch->status;
}
