#include "import/importers/btree.h"

#include "base/io.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FILE_HEADER 100
#define INTERIOR_PAGE 5
#define LEAF_PAGE 13
#define MAX_DEPTH 20               /* as in SQLite */
#define WINDOW ((size_t)128 << 10) /* read at once; it stays in the cache */
#define SLACK 32                   /* after a buffer, for numbers that begin inside it */

static uint32_t get16(const uint8_t *at)
{
    return (uint32_t)at[0] << 8 | at[1];
}

static uint32_t get32(const uint8_t *at)
{
    return get16(at) << 16 | get16(at + 2);
}

NVL_INLINE uint64_t take_varint(const uint8_t **at)
{
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) {
        uint8_t byte = *(*at)++;
        value = value << 7 | (byte & 0x7f);
        if (NVL_LIKELY(byte < 0x80))
            return value;
    }
    return value << 8 | *(*at)++;
}

/* Page 1 belongs to the schema, so no table has it. */
static int read_pages(const struct nvl_btree *tree, uint32_t first, size_t count, uint8_t *out)
{
    size_t size = count * tree->page_size;
    ssize_t got =
        first > 1 ? nvl_read_at(tree->fd, out, size, (uint64_t)(first - 1) * tree->page_size) : 0;
    return got < 0 ? (int)got : (size_t)got == size ? 0 : -EBADMSG;
}

/* Replaces a level of interior pages with their children. */
static int descend(struct nvl_btree *tree, uint8_t *page, uint64_t pages_in_file)
{
    __typeof__(tree->leaves) parents = tree->leaves;
    memset(&tree->leaves, 0, sizeof tree->leaves);
    int status = 0;
    for (size_t i = 0; i < parents.count && !status; i++) {
        if ((status = read_pages(tree, parents.items[i], 1, page)))
            break;
        size_t cells = get16(page + 3);
        if (page[0] != INTERIOR_PAGE || 12 + 2 * cells > tree->usable_size ||
            tree->leaves.count + cells >= pages_in_file)
            status = -EBADMSG;
        for (size_t cell = 0; cell <= cells && !status; cell++) {
            uint32_t at = cell < cells ? get16(page + 12 + 2 * cell) : 8;
            status = at + 4 > tree->usable_size ? -EBADMSG
                                                : NVL_ARRAY_ADD(tree->leaves, get32(page + at));
        }
    }
    free(parents.items);
    return status;
}

int nvl_btree_open(struct nvl_btree *tree, int fd, uint64_t root)
{
    uint8_t header[FILE_HEADER];
    struct stat st;
    *tree = (struct nvl_btree){fd};
    if (fstat(fd, &st) || nvl_read_at(fd, header, sizeof header, 0) != sizeof header)
        return -EBADMSG;
    tree->page_size = get16(header + 16) == 1 ? NVL_BTREE_MAX_PAGE : get16(header + 16);
    tree->usable_size = tree->page_size - header[20];
    if (tree->page_size < 512 || root > UINT32_MAX)
        return -EBADMSG;
    if (get32(header + 56) != 1)
        return -ENOTSUP;

    uint8_t *page = malloc(tree->page_size);
    int status = page ? NVL_ARRAY_ADD(tree->leaves, (uint32_t)root) : -ENOMEM;
    /* All leaves are at one depth, so the first page of a level tells what the others are. */
    for (int depth = 0; !status; depth++) {
        if ((status = read_pages(tree, tree->leaves.items[0], 1, page)) || page[0] == LEAF_PAGE)
            break;
        status = !depth && page[0] != INTERIOR_PAGE ? -ENOTSUP
                 : depth == MAX_DEPTH               ? -EBADMSG
                                      : descend(tree, page, (uint64_t)st.st_size / tree->page_size);
    }
    free(page);
    return status;
}

/* Finds the type and the place of each value, in a record of `size` bytes. */
NVL_INLINE void split(struct nvl_record *record, size_t size, unsigned columns)
{
    static const uint8_t number_sizes[12] = {0, 1, 2, 3, 4, 6, 8, 8};
    const uint8_t *at = record->bytes;
    uint64_t offset = take_varint(&at);
    const uint8_t *end = record->bytes + (offset <= size ? offset : 0);
    unsigned count = 0;
    for (; count < columns && at < end; count++) {
        uint64_t type = NVL_LIKELY(*at < 0x80) ? *at++ : take_varint(&at);
        record->types[count] = (uint32_t)type;
        record->offsets[count] = (uint32_t)offset;
        offset += type < 12 ? number_sizes[type] : (type - 12) / 2;
        if (offset > size)
            break;
    }
    record->count = count;
}

static int scan_leaf(const struct nvl_btree *tree, const uint8_t *page, unsigned columns,
                     int (*each)(void *context, const struct nvl_record *record), void *context)
{
    size_t cells = get16(page + 3), usable = tree->usable_size, first_cell = 8 + 2 * cells;
    if (page[0] != LEAF_PAGE || first_cell > usable)
        return -EBADMSG;
    struct nvl_record record;
    int status = 0;
    for (size_t cell = 0; cell < cells && !status; cell++) {
        size_t offset = get16(page + 8 + 2 * cell);
        if (offset < first_cell || offset >= usable)
            return -EBADMSG;
        const uint8_t *at = page + offset;
        uint64_t size = take_varint(&at);
        record.rowid = (int64_t)take_varint(&at);
        record.bytes = at;
        if (size > usable - 35) /* it goes on in overflow pages */
            record.count = 0;
        else if ((size_t)(at - page) + size > usable)
            return -EBADMSG;
        else
            split(&record, size, columns);
        status = each(context, &record);
    }
    return status;
}

int nvl_btree_scan(const struct nvl_btree *tree, size_t first, size_t end, unsigned columns,
                   int (*each)(void *context, const struct nvl_record *record), void *context)
{
    const uint32_t *leaves = tree->leaves.items;
    uint8_t *window = calloc(1, WINDOW + SLACK);
    int status = window ? 0 : -ENOMEM;
    columns = NVL_MIN(columns, NVL_RECORD_MAX_COLUMNS);
    for (size_t count; first < end && !status; first += count) {
        size_t most = NVL_MIN(end - first, WINDOW / tree->page_size);
        for (count = 1; count < most && leaves[first + count] == leaves[first] + count;)
            count++;
        status = read_pages(tree, leaves[first], count, window);
        for (size_t i = 0; i < count && !status; i++)
            status = scan_leaf(tree, window + i * tree->page_size, columns, each, context);
    }
    free(window);
    return status;
}
