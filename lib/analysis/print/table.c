/* table.c - tables for programs: every row, in plain units. layout.c makes those for people. */
#include "analysis/print/table.h"

#include "analysis/print/layout.h"
#include "analysis/print/order.h"
#include "base/text.h"
#include "symbols/symbolizer.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void nvl_page_note(struct nvl_page *page, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    nvl_buffer_append(&page->notes, text, strlen(text) + 1);
}

void nvl_page_note_symbols(struct nvl_page *page, const struct nvl_symbolizer *symbolizer)
{
    const char *note;
    for (size_t i = 0; (note = nvl_symbolizer_note(symbolizer, i)); i++)
        nvl_page_note(page, "%s.", note);
}

void nvl_fill_label(const struct nvtxlite_trace *trace, uint32_t label, struct nvl_cell *cells)
{
    const char *domain, *name;
    nvtxlite_trace_label(trace, label, &domain, &name);
    if (*domain)
        cells[0] = NVL_TEXT_CELL(domain);
    cells[1] = NVL_TEXT_CELL(name);
}

void nvl_table_row(const struct nvl_table *table, size_t row, struct nvl_cell *cells)
{
    memset(cells, 0, table->column_count * sizeof *cells);
    table->fill(table->context, row, cells);
}

int nvl_page_flush(struct nvl_page *page, FILE *to)
{
    if (page->line.failed)
        return -ENOMEM;
    if (page->line.size)
        fwrite(page->line.data, 1, page->line.size, to);
    nvl_buffer_clear(&page->line);
    return 0;
}

static void put(struct nvl_page *page, const char *text)
{
    nvl_buffer_append(&page->line, text, strlen(text));
}

static void put_text(struct nvl_page *page, const char *text)
{
    (page->format == NVL_FORMAT_JSON ? nvl_text_json : nvl_text_csv)(&page->line, text);
}

void nvl_column_heading(const struct nvl_column *column, char heading[NVL_HEADING_SIZE])
{
    static const char *const units[NVL_PROSE + 1] = {
        [NVL_TIME] = " (ns)",           [NVL_INSTANT] = " (ns)",   [NVL_BYTES] = " (bytes)",
        [NVL_PERCENT] = " (%)",         [NVL_RATE] = " (bytes/s)", [NVL_MEGABYTES] = " (MB)",
        [NVL_MEGABYTE_RATE] = " (MB/s)"};
    const char *unit = units[column->unit] ? units[column->unit] : "";
    stpcpy(mempcpy(heading, column->name, strnlen(column->name, NVL_HEADING_SIZE - 16)), unit);
}

static void put_heading(struct nvl_page *page, const struct nvl_column *column)
{
    char heading[NVL_HEADING_SIZE];
    nvl_column_heading(column, heading);
    put_text(page, heading);
}

/* nsys rounds an exact half away from zero, where printf() would round it to even. */
static void put_real(struct nvl_page *page, double value, int decimals)
{
    bool half = fabs(fmod(ldexp(value, decimals + 1), 2)) == 1;
    nvl_buffer_printf(&page->line, "%.*f", decimals, half ? nextafter(value, 2 * value) : value);
}

static void put_cell(struct nvl_page *page, const struct nvl_cell *cell, enum nvl_unit unit)
{
    bool json = page->format == NVL_FORMAT_JSON;
    if (cell->type == NVL_CELL_TEXT)
        put_text(page, cell->text);
    else if (cell->type == NVL_CELL_REAL && isfinite(cell->real) &&
             (unit == NVL_MEGABYTES || unit == NVL_MEGABYTE_RATE))
        put_real(page, cell->real / 1e6, 3);
    else if (cell->type == NVL_CELL_INTEGER)
        nvl_buffer_printf(&page->line, "%" PRId64, cell->integer);
    else if (cell->type == NVL_CELL_REAL && isfinite(cell->real) && unit == NVL_MEASURE)
        nvl_buffer_printf(&page->line, "%.15g", cell->real);
    else if (cell->type == NVL_CELL_REAL && isfinite(cell->real))
        put_real(page, cell->real, unit == NVL_RATIO ? 3 : 1);
    else if (cell->type == NVL_CELL_INVALID)
        put_text(page, "invalid");
    else if (cell->type != NVL_CELL_EMPTY)
        put(page, json ? "null" : "unknown");
}

/* With no cells, the headings. */
static void put_list(struct nvl_page *page, const struct nvl_table *table,
                     const struct nvl_cell *cells)
{
    const char *separator = "";
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].audience == NVL_FOR_PEOPLE)
            continue;
        put(page, separator);
        separator = ",";
        if (cells)
            put_cell(page, &cells[i], table->columns[i].unit);
        else
            put_heading(page, &table->columns[i]);
    }
}

static void put_object(struct nvl_page *page, const struct nvl_table *table,
                       const struct nvl_cell *cells)
{
    size_t members = 0, estimates = 0;
    put(page, "{");
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].audience == NVL_FOR_PEOPLE || cells[i].type == NVL_CELL_EMPTY)
            continue;
        put(page, members++ ? "," : "");
        put_heading(page, &table->columns[i]);
        put(page, ":");
        put_cell(page, &cells[i], table->columns[i].unit);
    }
    for (size_t i = 0; i < table->column_count; i++) {
        if (cells[i].estimated) {
            put(page, estimates++ ? "," : ",\"estimated\":[");
            put_heading(page, &table->columns[i]);
        }
    }
    put(page, estimates ? "]}" : "}");
}

static int print_data(struct nvl_page *page, const struct nvl_table *table, struct nvl_cell *cells)
{
    bool json = page->format == NVL_FORMAT_JSON, estimated = false;
    if (json) {
        put(page, page->sections ? ",\n{\"title\":" : "\n{\"title\":");
        put_text(page, table->title);
        put(page, ",\"columns\":[");
        put_list(page, table, NULL);
        put(page, "],\"rows\":[");
    } else if (!table->continues || !page->sections) {
        put(page, page->tables ? "\n" : "");
        put_list(page, table, NULL);
        put(page, "\n");
    }
    int status = 0;
    for (size_t row = 0; row < table->row_count && !status && !ferror(page->out); row++) {
        nvl_table_row(table, row, cells);
        if (json) {
            put(page, row ? ",\n" : "\n");
            put_object(page, table, cells);
        } else {
            put_list(page, table, cells);
            put(page, "\n");
            for (size_t i = 0; i < table->column_count; i++)
                estimated |= cells[i].estimated;
        }
        status = nvl_page_flush(page, page->out);
    }
    put(page, json ? "]}" : "");
    if (estimated)
        nvl_page_note(page, "%s: some values are estimates; -f json says which.", table->title);
    page->tables++;
    page->sections++;
    return status ? status : nvl_page_flush(page, page->out);
}

static int print_rows(struct nvl_page *page, const struct nvl_table *table)
{
    if (page->sink) {
        page->sections++;
        return page->sink->table(page->sink->context, table);
    }
    if (nvl_page_for_people(page))
        return nvl_layout_print(page, table);
    struct nvl_cell *cells = calloc(table->column_count, sizeof *cells);
    int status = cells ? print_data(page, table, cells) : -ENOMEM;
    free(cells);
    return status;
}

int nvl_table_print(struct nvl_page *page, const struct nvl_table *table)
{
    struct nvl_order order;
    int status = nvl_order_rows(&order, page, table);
    if (order.table.if_empty && page->lens.filters & page->lens.applied)
        order.table.if_empty = "No rows, with these filters.";
    if (!status)
        status = print_rows(page, &order.table);
    free(order.rows);
    return status;
}
