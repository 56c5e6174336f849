/* btree.h - scans a table of an SQLite file from its pages, ten times as fast as sqlite3_step().
 *
 * The layout is in https://sqlite.org/fileformat2.html. Only what fills a profile is decoded: NULL,
 * integers and UTF-8 text, in rows that fit their page. The caller asks SQLite for anything else.
 * Functions return 0, -EBADMSG for a damaged file, or another negative errno.
 */
#ifndef NVL_IMPORT_IMPORTERS_BTREE_H
#define NVL_IMPORT_IMPORTERS_BTREE_H

#include "base/buffer.h"

#include <endian.h>
#include <string.h>

#define NVL_BTREE_MAX_PAGE 65536
#define NVL_RECORD_MAX_COLUMNS 64

struct nvl_btree {
    int fd;
    uint32_t page_size, usable_size;
    NVL_ARRAY(uint32_t) leaves; /* page numbers, in order of rowid */
};

/* One row. A column from `count` on was not decoded. */
struct nvl_record {
    int64_t rowid;
    const uint8_t *bytes;
    unsigned count;
    uint32_t types[NVL_RECORD_MAX_COLUMNS], offsets[NVL_RECORD_MAX_COLUMNS];
};

/* Finds the leaves of the table whose first page is `root`. Returns -ENOTSUP for a table without
 * rowids, and for a file in UTF-16. Free `leaves.items` either way. */
int nvl_btree_open(struct nvl_btree *tree, int fd, uint64_t root);

/* Calls `each` for the rows of the leaves [first, end), with up to `columns` columns decoded. A
 * nonzero result ends the scan, and is returned. Any number of threads may scan one tree. */
int nvl_btree_scan(const struct nvl_btree *tree, size_t first, size_t end, unsigned columns,
                   int (*each)(void *context, const struct nvl_record *record), void *context);

/* A column of -1 is one that the table lacks, and is NULL. */
static inline bool nvl_record_is_null(const struct nvl_record *record, int column)
{
    return column < 0 || ((unsigned)column < record->count && !record->types[column]);
}

/* Returns false unless the column holds an integer. */
static inline bool nvl_record_integer(const struct nvl_record *record, int column, int64_t *value)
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
static inline const uint8_t *nvl_record_text(const struct nvl_record *record, int column,
                                             size_t *size)
{
    uint32_t type = (unsigned)column < record->count ? record->types[column] : 0;
    *size = (type - 13) / 2;
    return type >= 13 && type % 2 ? record->bytes + record->offsets[column] : NULL;
}

#endif
