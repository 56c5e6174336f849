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
#define SLACK 1024                 /* after it, for a damaged row's header to run into */

const uint8_t nvl_record_sizes[128] = {
    0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0, /* NULL, six integers, a real, 0, 1, and two unused */
    /* A blob and a text of each size. */
    0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8, 9, 9, 10, 10, 11, 11, 12, 12, 13, 13, 14,
    14, 15, 15, 16, 16, 17, 17, 18, 18, 19, 19, 20, 20, 21, 21, 22, 22, 23, 23, 24, 24, 25, 25, 26,
    26, 27, 27, 28, 28, 29, 29, 30, 30, 31, 31, 32, 32, 33, 33, 34, 34, 35, 35, 36, 36, 37, 37, 38,
    38, 39, 39, 40, 40, 41, 41, 42, 42, 43, 43, 44, 44, 45, 45, 46, 46, 47, 47, 48, 48, 49, 49, 50,
    50, 51, 51, 52, 52, 53, 53, 54, 54, 55, 55, 56, 56, 57, 57};

static uint32_t get32(const uint8_t *at)
{
    return nvl_btree_get16(at) << 16 | nvl_btree_get16(at + 2);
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
        size_t cells = nvl_btree_get16(page + 3);
        if (page[0] != INTERIOR_PAGE || 12 + 2 * cells > tree->usable_size ||
            tree->leaves.count + cells >= pages_in_file)
            status = -EBADMSG;
        for (size_t cell = 0; cell <= cells && !status; cell++) {
            uint32_t at = cell < cells ? nvl_btree_get16(page + 12 + 2 * cell) : 8;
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
    tree->page_size =
        nvl_btree_get16(header + 16) == 1 ? NVL_BTREE_MAX_PAGE : nvl_btree_get16(header + 16);
    tree->usable_size = tree->page_size - header[20];
    if (tree->page_size < 512 || root > UINT32_MAX)
        return -EBADMSG;
    if (get32(header + 56) != 1)
        return -ENOTSUP;

    uint8_t *page = calloc(1, tree->page_size);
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

int nvl_btree_scan(const struct nvl_btree *tree, size_t first, size_t end,
                   int (*each)(void *context, const struct nvl_leaf *leaf), void *context)
{
    const uint32_t *leaves = tree->leaves.items;
    uint8_t *window = calloc(1, WINDOW + SLACK);
    int status = window ? 0 : -ENOMEM;
    for (size_t count; first < end && !status; first += count) {
        size_t most = NVL_MIN(end - first, WINDOW / tree->page_size);
        for (count = 1; count < most && leaves[first + count] == leaves[first] + count;)
            count++;
        status = read_pages(tree, leaves[first], count, window);
        for (size_t i = 0; i < count && !status; i++) {
            const uint8_t *page = window + i * tree->page_size;
            struct nvl_leaf leaf = {page, nvl_btree_get16(page + 3), tree->usable_size};
            bool sound = page[0] == LEAF_PAGE && 8 + 2 * leaf.rows <= leaf.size;
            status = sound ? each(context, &leaf) : -EBADMSG;
        }
    }
    free(window);
    return status;
}
