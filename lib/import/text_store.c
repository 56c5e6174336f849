#include "import/text_store.h"

#include "base/io.h"
#include "base/scratch.h"

#include <unistd.h>

#define HELD_BYTES ((size_t)16 << 20)
#define HELD_COUNT ((size_t)1 << 18)
#define WRITE_SIZE ((size_t)1 << 20)
#define CACHED_PAGES 256
/* The number of a text that is not held: this bit, its offset, and its size in the low bits. */
#define IN_FILE (UINT64_C(1) << 63)
#define SIZE_BITS 21

struct nvl_text_page {
    uint64_t number; /* plus 1 */
    char bytes[8 << 10];
};

int nvl_text_store_add(struct nvl_text_store *store, const char *text, size_t size,
                       enum nvl_text_use use, uint64_t *number)
{
    struct nvl_dict *held = &store->held;
    if (use != NVL_TEXT_UNIQUE) {
        size_t share = use == NVL_TEXT_NAME ? 1 : 2;
        bool room = held->bytes < HELD_BYTES / share && nvl_dict_count(held) < HELD_COUNT / share;
        int64_t found =
            (room ? nvl_dict_add(held, 0, text, size) : nvl_dict_find(held, 0, text, size));
        *number = (uint64_t)NVL_MAX(found + 1, 0);
        if (found >= 0 || room)
            return found < 0 ? -ENOMEM : 0;
    }
    struct nvl_buffer *unwritten = &store->unwritten;
    *number = IN_FILE | (store->file_size + unwritten->size) << SIZE_BITS | size;
    nvl_buffer_append(unwritten, text, size);
    if (unwritten->failed || unwritten->size < WRITE_SIZE)
        return unwritten->failed ? -ENOMEM : 0;
    int fd = store->fd ? store->fd : nvl_scratch_file();
    if (fd < 0)
        return fd;
    store->fd = fd;
    int status = nvl_write_at(fd, unwritten->data, unwritten->size, store->file_size);
    store->file_size += unwritten->size;
    unwritten->size = 0;
    return status;
}

static int read_cached(struct nvl_text_store *store, uint64_t offset, size_t size,
                       struct nvl_buffer *out)
{
    if (!store->cache && !(store->cache = calloc(CACHED_PAGES, sizeof *store->cache)))
        return -ENOMEM;
    const size_t page_size = sizeof store->cache->bytes;
    while (size) {
        uint64_t number = offset / page_size;
        struct nvl_text_page *page = &store->cache[number % CACHED_PAGES];
        if (page->number != number + 1) {
            ssize_t got = nvl_read_at(store->fd, page->bytes, page_size, number * page_size);
            if (got < 0)
                return (int)got;
            page->number = number + 1;
        }
        size_t part = NVL_MIN(size, page_size - offset % page_size);
        nvl_buffer_append(out, page->bytes + offset % page_size, part);
        offset += part;
        size -= part;
    }
    return 0;
}

int nvl_text_store_get(struct nvl_text_store *store, uint64_t number, struct nvl_buffer *room,
                       const char **text)
{
    if (!(number & IN_FILE)) {
        *text = nvl_dict_text(&store->held, number - 1);
        return 0;
    }
    uint64_t offset = (number ^ IN_FILE) >> SIZE_BITS;
    size_t size = number % (1 << SIZE_BITS);
    int status = 0;
    room->size = 0;
    if (offset < store->file_size)
        status = read_cached(store, offset, size, room);
    else
        nvl_buffer_append(room, store->unwritten.data + (offset - store->file_size), size);
    nvl_buffer_append(room, "", 1);
    *text = room->failed ? NULL : (const char *)room->data;
    return room->failed ? -ENOMEM : status;
}

void nvl_text_store_free(struct nvl_text_store *store)
{
    nvl_dict_free(&store->held);
    nvl_buffer_free(&store->unwritten);
    free(store->cache);
    if (store->fd)
        close(store->fd);
}
