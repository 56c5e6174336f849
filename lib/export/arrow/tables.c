/* tables.c - a report's table, in columns. Values have the units of CSV, and are not rounded. */
#include "base/number.h"
#include "export/arrow/frame.h"

#include <errno.h>
#include <math.h>
#include <string.h>

static bool is_megabytes(enum nvl_unit unit)
{
    return unit == NVL_MEGABYTES || unit == NVL_MEGABYTE_RATE;
}

/* `seen` has a bit for each type of cell in the column. */
static enum nvl_vector_type type_of(enum nvl_unit unit, unsigned seen)
{
    if (unit == NVL_PROSE)
        return NVL_VECTOR_TEXT;
    if (unit == NVL_TEXT || seen >> NVL_CELL_TEXT & 1)
        return NVL_VECTOR_NAME;
    bool real = unit == NVL_PERCENT || unit == NVL_RATIO || unit == NVL_MEASURE ||
                is_megabytes(unit) || seen >> NVL_CELL_REAL & 1;
    return real ? NVL_VECTOR_REAL : NVL_VECTOR_INTEGER;
}

static void add_columns(const struct nvl_table *table, struct nvl_cell *cells,
                        struct nvl_batch *batch)
{
    unsigned *seen = calloc(table->column_count, sizeof *seen);
    if (!seen) {
        batch->status = -ENOMEM;
        return;
    }
    for (size_t row = 0; row < table->row_count; row++) {
        nvl_table_row(table, row, cells);
        for (size_t i = 0; i < table->column_count; i++)
            seen[i] |= 1U << cells[i].type;
    }
    for (size_t i = 0; i < table->column_count; i++) {
        char heading[NVL_HEADING_SIZE];
        nvl_column_heading(&table->columns[i], heading);
        if (table->columns[i].audience != NVL_FOR_PEOPLE)
            nvl_batch_column(batch, heading, type_of(table->columns[i].unit, seen[i]));
    }
    nvl_batch_column(batch, "estimated", NVL_VECTOR_NAME);
    free(seen);
}

static void put_cell(struct nvl_batch *batch, size_t column, const struct nvl_cell *cell,
                     enum nvl_unit unit)
{
    enum nvl_vector_type type = batch->columns.items[column].type;
    bool real = cell->type == NVL_CELL_REAL;
    if (cell->type == NVL_CELL_TEXT)
        nvl_batch_text(batch, column, cell->text, false);
    if (real ? !isfinite(cell->real) : cell->type != NVL_CELL_INTEGER)
        return;
    char room[NVL_NUMBER_ROOM];
    struct nvtxlite_field number = {.type = real ? NVTXLITE_FIELD_REAL : NVTXLITE_FIELD_SIGNED,
                                    .integer = cell->integer};
    if (real && is_megabytes(unit))
        number.real /= 1e6;
    if (type == NVL_VECTOR_INTEGER)
        nvl_batch_integer(batch, column, cell->integer);
    else if (type == NVL_VECTOR_REAL)
        nvl_batch_real(batch, column, (double)nvl_number_value(&number));
    else
        nvl_batch_text(batch, column, nvl_field_text(&number, room), false);
}

static int put_row(const struct nvl_table *table, const struct nvl_cell *cells,
                   struct nvl_buffer *estimates, struct nvl_batch *batch)
{
    size_t column = 0;
    estimates->size = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].audience == NVL_FOR_PEOPLE)
            continue;
        if (cells[i].estimated)
            nvl_buffer_printf(estimates, "%s%s", estimates->size ? ", " : "",
                              batch->columns.items[column].name);
        put_cell(batch, column++, &cells[i], table->columns[i].unit);
    }
    if (estimates->failed)
        return -ENOMEM;
    if (estimates->size)
        nvl_batch_text(batch, column, (const char *)estimates->data, false);
    return nvl_batch_end_row(batch);
}

int nvl_frame_table(const struct nvl_table *table, struct nvl_batch *batch)
{
    struct nvl_cell *cells = calloc(table->column_count, sizeof *cells);
    if (!cells)
        return -ENOMEM;
    struct nvl_buffer estimates = {0};
    batch->title = table->title;
    batch->continues = table->continues;
    add_columns(table, cells, batch);
    for (size_t row = 0; row < table->row_count && !batch->status; row++) {
        nvl_table_row(table, row, cells);
        batch->status = put_row(table, cells, &estimates, batch);
    }
    free(cells);
    nvl_buffer_free(&estimates);
    return nvl_batch_finish(batch);
}
