/* btree.h - scans a table of an SQLite file from its pages, which is faster than sqlite3_step().
 *
 * The layout is in https://sqlite.org/fileformat2.html. Only what fills a profile is decoded: NULL,
 * integers and UTF-8 text, in rows that fit their page. The caller asks SQLite for anything else.
 * Functions return 0, -EBADMSG for a damaged file, or another negative errno.
 */
#ifndef NVL_IMPORT_IMPORTERS_BTREE_H
#define NVL_IMPORT_IMPORTERS_BTREE_H

#include "base/buffer.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

#define NVL_BTREE_MAX_PAGE 65536
#define NVL_RECORD_MAX_COLUMNS 64

struct nvl_btree {
    int fd;
    uint32_t page_size, usable_size;
    NVL_ARRAY(uint32_t) leaves; /* page numbers, in order of rowid */
};

struct nvl_leaf {
    const uint8_t *page;
    size_t rows, size;
};

/* One row. A column from `count` on was not decoded. */
struct nvl_btree_record {
    int64_t rowid;
    const uint8_t *bytes;
    unsigned count;
    uint32_t types[NVL_RECORD_MAX_COLUMNS], offsets[NVL_RECORD_MAX_COLUMNS];
};

/* Finds the leaves of the table whose first page is `root`. Returns -ENOTSUP for a table without
 * rowids, and for a file in UTF-16. Free `leaves.items` either way. */
int nvl_btree_open(struct nvl_btree *tree, int fd, uint64_t root);

/* Calls `each` for the leaves [first, end). A nonzero result ends the scan, and is returned. Any
 * number of threads may scan one tree. */
int nvl_btree_scan(const struct nvl_btree *tree, size_t first, size_t end,
                   int (*each)(void *context, const struct nvl_leaf *leaf), void *context);

/* The size of a value, for each type that takes one byte of a record's header. */
extern const uint8_t nvl_record_sizes[128];

static inline uint32_t nvl_btree_get16(const uint8_t *at)
{
    return (uint32_t)at[0] << 8 | at[1];
}

NVL_INLINE uint64_t nvl_btree_varint(const uint8_t **at)
{
    uint64_t value = 0;
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
        uint8_t byte = *(*at)++;
        value = value << 7 | (byte & 0x7f);
        if (NVL_LIKELY(byte < 0x80))
            return value;
    }
    return value << 8 | *(*at)++;
}

/* Finds the first `columns` values of a row, up to NVL_RECORD_MAX_COLUMNS. */
NVL_INLINE int nvl_leaf_record(const struct nvl_leaf *leaf, size_t row, unsigned columns,
                               struct nvl_btree_record *record)
{
    size_t cell = nvl_btree_get16(leaf->page + 8 + 2 * row);
    if (NVL_UNLIKELY(cell < 8 + 2 * leaf->rows || cell >= leaf->size))
        return -EBADMSG;
    const uint8_t *at = leaf->page + cell;
    uint64_t size = nvl_btree_varint(&at);
    record->rowid = (int64_t)nvl_btree_varint(&at);
    record->bytes = at;
    record->count = 0;
    if (NVL_UNLIKELY(size > leaf->size - 35)) /* it goes on in overflow pages */
        return 0;
    if (NVL_UNLIKELY((size_t)(at - leaf->page) + size > leaf->size))
        return -EBADMSG;

    uint64_t header = nvl_btree_varint(&at), offset = header;
    const uint8_t *bytes = record->bytes;
#pragma GCC unroll 4
    for (unsigned i = 0; i < columns; i++) {
        uint64_t type = *at;
        record->offsets[i] = (uint32_t)offset;
        if (NVL_LIKELY(type < 0x80)) {
            at++;
            offset += nvl_record_sizes[type];
        } else if ((type = nvl_btree_varint(&at)) >= 0x80 && type < 2 * size + 14) {
            offset += (type - 12) / 2;
        } else {
            return 0;
        }
        record->types[i] = (uint32_t)type;
    }
    /* A row that is older than its table's last columns has a shorter header. */
    record->count = header <= size && at <= bytes + header && offset <= size ? columns : 0;
    return 0;
}

/* A column of -1 is one that the table lacks, and is NULL. */
NVL_INLINE bool nvl_record_is_null(const struct nvl_btree_record *record, int column)
{
    return column < 0 || ((unsigned)column < record->count && !record->types[column]);
}

/* Returns false unless the column holds an integer. */
NVL_INLINE bool nvl_record_integer(const struct nvl_btree_record *record, int column,
                                   int64_t *value)
{
    static const uint8_t unused_bits[] = {0, 56, 48, 40, 32, 16, 0};
    uint32_t type = (unsigned)column < record->count ? record->types[column] : 0;
    if (type - 1 < 6) {
        uint64_t word; /* the scan's buffer has room to read past a row */
        memcpy(&word, record->bytes + record->offsets[column], sizeof word);
        *value = (int64_t)be64toh(word) >> unused_bits[type];
        return true;
    }
    *value = type == 9;
    return type == 8 || type == 9;
}

/* Returns NULL unless the column holds text, which has no terminator. */
static inline const uint8_t *nvl_record_text(const struct nvl_btree_record *record, int column,
                                             size_t *size)
{
    uint32_t type = (unsigned)column < record->count ? record->types[column] : 0;
    *size = (type - 13) / 2;
    return type >= 13 && type % 2 ? record->bytes + record->offsets[column] : NULL;
}

#endif
