/* rows.h - an array that may be larger than memory. A zeroed one is empty.
 *
 * Up to NVL_ROWS_BUDGET bytes it is on the heap. Beyond that it is a mapped temporary file, of
 * which no more than the budget stays resident, as long as rows are reached through NVL_ROW(). A
 * pointer to a row stays valid until the array grows or is sorted. One thread at a time, even to
 * read.
 */
#ifndef NVL_BASE_ROWS_H
#define NVL_BASE_ROWS_H

#include "base/compiler.h"
#include "base/external_sort.h"

#include <stdbool.h>
#include <string.h>

#define NVL_ROWS_BUDGET ((size_t)16 << 20)
#define NVL_ROWS_BLOCK ((size_t)256 << 10)

struct nvl_rows_file {
    int fd;
    size_t resident_count;
    bool resident[]; /* by block */
};

struct nvl_rows {
    uint8_t *data;
    size_t count;
    size_t capacity;            /* in bytes */
    struct nvl_rows_file *file; /* NULL while it is on the heap */
};

/* A row's size must be a multiple of 8, if the array is ever sorted. */
#define NVL_ROWS(type)                                                                             \
    union {                                                                                        \
        struct nvl_rows rows;                                                                      \
        struct {                                                                                   \
            type *unaccounted; /* gives the macros their type */                                   \
            size_t count;                                                                          \
        };                                                                                         \
    }

#define NVL_ROW_SIZE(table) sizeof(__typeof__(*(table).unaccounted))

/* A pointer to a row that exists. */
#define NVL_ROW(table, index)                                                                      \
    ((__typeof__((table).unaccounted))nvl_rows_at(&(table).rows, (index)*NVL_ROW_SIZE(table)))

/* Appends a copy of a row. Gives 0 or a negative errno. */
#define NVL_ROWS_ADD(table, ...)                                                                   \
    nvl_rows_add(&(table).rows, (__typeof__(*(table).unaccounted)[]){__VA_ARGS__},                 \
                 NVL_ROW_SIZE(table))

/* Sorts the rows from `first` on, stably. Gives 0 or a negative errno. */
#define NVL_ROWS_SORT(table, first, key)                                                           \
    nvl_rows_sort(&(table).rows, NVL_ROW_SIZE(table), first, key)

#define NVL_ROWS_FREE(table) nvl_rows_free(&(table).rows)

int nvl_rows_grow(struct nvl_rows *rows);
void nvl_rows_page_in(const struct nvl_rows *rows, size_t block);
int nvl_rows_sort(struct nvl_rows *rows, size_t size, size_t first,
                  struct nvl_sort_key (*key)(const void *row));

/* Leaves it empty. */
void nvl_rows_free(struct nvl_rows *rows);

NVL_INLINE void *nvl_rows_at(const struct nvl_rows *rows, size_t offset)
{
    if (rows->file && NVL_UNLIKELY(!rows->file->resident[offset / NVL_ROWS_BLOCK]))
        nvl_rows_page_in(rows, offset / NVL_ROWS_BLOCK);
    return rows->data + offset;
}

NVL_INLINE int nvl_rows_add(struct nvl_rows *rows, const void *row, size_t size)
{
    size_t offset = rows->count * size;
    int status = NVL_LIKELY(offset + size <= rows->capacity) ? 0 : nvl_rows_grow(rows);
    if (NVL_UNLIKELY(status))
        return status;
    memcpy(nvl_rows_at(rows, offset), row, size);
    rows->count++;
    return 0;
}

#endif
