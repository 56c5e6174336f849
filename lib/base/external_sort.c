/* external_sort.c - sorts a budget's worth at a time into runs, then merges the runs.
 *
 * A packed record is varints: the key, a mask of the words that are not zero, and those words.
 */
#include "base/external_sort.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/heap.h"
#include "base/io.h"
#include "base/scratch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_PACKED ((size_t)10 * (4 + NVL_SORT_MAX_RECORD / 8))
#define WRITE_SIZE ((size_t)256 << 10)
#define WINDOW ((size_t)16 << 10)

struct entry {
    struct nvl_sort_key key;
    uint32_t offset, size; /* in `packed` */
};

struct run {
    off_t next, end; /* the part of the file that is not yet in the window */
    uint8_t *window;
    struct nvl_cursor unread; /* in the window */
    struct nvl_sort_key key;  /* of the record whose mask is next */
};

struct nvl_sorter {
    size_t words, budget;
    uint64_t count;
    struct nvl_buffer packed;
    NVL_ARRAY(struct entry) entries;
    int fd; /* -1 while everything fits in memory */
    struct nvl_buffer unwritten;
    off_t file_size;
    NVL_ARRAY(struct run) runs;
    struct nvl_heap heap; /* of indexes into `runs` */
    bool reading;
    size_t next_entry;
};

struct nvl_sorter *nvl_sorter_new(size_t record_size, size_t budget)
{
    struct nvl_sorter *sorter = calloc(1, sizeof *sorter);
    if (sorter)
        *sorter = (struct nvl_sorter){.words = record_size / 8, .budget = budget, .fd = -1};
    return sorter;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = nvl_sort_key_order(&a->key, &b->key);
    return order ? order : NVL_ORDER(a->offset, b->offset);
}

static int write_run(struct nvl_sorter *sorter)
{
    if (sorter->fd < 0) {
        sorter->fd = nvl_scratch_file();
        if (sorter->fd < 0)
            return sorter->fd;
    }
    struct run *run = NVL_ARRAY_PUSH(sorter->runs);
    if (!run)
        return -ENOMEM;
    run->next = sorter->file_size;
    run->end = run->next + (off_t)sorter->packed.size;

    NVL_ARRAY_SORT(sorter->entries, compare_entries);
    struct nvl_buffer *out = &sorter->unwritten;
    int status = 0;
    for (size_t i = 0; i < sorter->entries.count && !status; i++) {
        const struct entry *entry = &sorter->entries.items[i];
        nvl_buffer_append(out, sorter->packed.data + entry->offset, entry->size);
        if (out->size < WRITE_SIZE && i + 1 < sorter->entries.count)
            continue;
        status = out->failed
                     ? -ENOMEM
                     : nvl_write_at(sorter->fd, out->data, out->size, (uint64_t)sorter->file_size);
        sorter->file_size += (off_t)out->size;
        out->size = 0;
    }
    sorter->entries.count = sorter->packed.size = 0;
    return status;
}

int nvl_sorter_add(struct nvl_sorter *sorter, struct nvl_sort_key key, const void *record)
{
    struct nvl_buffer *packed = &sorter->packed;
    struct entry *entry = NVL_ARRAY_PUSH(sorter->entries);
    if (!entry || !nvl_buffer_reserve(packed, MAX_PACKED))
        return -ENOMEM;

    uint64_t words[NVL_SORT_MAX_RECORD / 8], mask = 0;
    memcpy(words, record, sorter->words * 8);
    for (size_t i = 0; i < sorter->words; i++)
        mask |= (uint64_t)(words[i] != 0) << i;

    uint8_t *start = packed->data + packed->size, *out = start;
    for (size_t i = 0; i < NVL_COUNT(key.word); i++)
        out = nvl_put_varint(out, key.word[i]);
    out = nvl_put_varint(out, mask);
    for (; mask; mask &= mask - 1)
        out = nvl_put_varint(out, words[__builtin_ctzll(mask)]);
    *entry = (struct entry){key, (uint32_t)packed->size, (uint32_t)(out - start)};
    packed->size += entry->size;
    sorter->count++;

    bool full = packed->size + sorter->entries.count * sizeof *entry >= sorter->budget;
    return full ? write_run(sorter) : 0;
}

uint64_t nvl_sorter_count(const struct nvl_sorter *sorter)
{
    return sorter->count;
}

static void take_key(struct nvl_cursor *at, struct nvl_sort_key *key)
{
    for (size_t i = 0; i < NVL_COUNT(key->word); i++)
        key->word[i] = nvl_cursor_varint(at);
}

static void take_record(const struct nvl_sorter *sorter, struct nvl_cursor *at, void *record)
{
    memset(record, 0, sorter->words * 8);
    for (uint64_t mask = nvl_cursor_varint(at); mask; mask &= mask - 1) {
        uint64_t word = nvl_cursor_varint(at);
        memcpy((char *)record + 8 * __builtin_ctzll(mask), &word, 8);
    }
}

static bool run_is_before(const void *context, uint64_t a, uint64_t b)
{
    const struct run *runs = context;
    int order = nvl_sort_key_order(&runs[a].key, &runs[b].key);
    return order ? order < 0 : a < b;
}

/* Brings a run's next record into its window and onto the heap, if it has one. */
static int advance(struct nvl_sorter *sorter, size_t index)
{
    struct run *run = &sorter->runs.items[index];
    size_t left = (size_t)(run->unread.end - run->unread.at);
    if (left < MAX_PACKED && run->next < run->end) {
        size_t size = NVL_MIN(WINDOW - left, (size_t)(run->end - run->next));
        memmove(run->window, run->unread.at, left);
        ssize_t got = nvl_read_at(sorter->fd, run->window + left, size, run->next);
        if (got != (ssize_t)size)
            return got < 0 ? (int)got : -EIO;
        run->next += got;
        run->unread = nvl_cursor_over(run->window, left + size);
    }
    if (!nvl_cursor_more(&run->unread))
        return 0;
    take_key(&run->unread, &run->key);
    return nvl_heap_push(&sorter->heap, index, run_is_before, sorter->runs.items);
}

static int start_merge(struct nvl_sorter *sorter)
{
    int status = write_run(sorter);
    nvl_buffer_free(&sorter->packed);
    free(sorter->entries.items);
    memset(&sorter->entries, 0, sizeof sorter->entries);
    for (size_t i = 0; i < sorter->runs.count && !status; i++) {
        struct run *run = &sorter->runs.items[i];
        run->window = malloc(WINDOW);
        run->unread = nvl_cursor_over(run->window, 0);
        status = run->window ? advance(sorter, i) : -ENOMEM;
    }
    return status;
}

int nvl_sorter_next(struct nvl_sorter *sorter, struct nvl_sort_key *key, void *record)
{
    int status = 0;
    if (!sorter->reading) {
        sorter->reading = true;
        if (!sorter->runs.count)
            NVL_ARRAY_SORT(sorter->entries, compare_entries);
        else if ((status = start_merge(sorter)))
            return status;
    }
    if (sorter->next_entry < sorter->entries.count) {
        const struct entry *entry = &sorter->entries.items[sorter->next_entry++];
        struct nvl_cursor at = nvl_cursor_over(sorter->packed.data + entry->offset, entry->size);
        take_key(&at, key);
        take_record(sorter, &at, record);
        return 1;
    }
    if (!sorter->heap.values.count)
        return 0;
    size_t index = nvl_heap_pop(&sorter->heap, run_is_before, sorter->runs.items);
    *key = sorter->runs.items[index].key;
    take_record(sorter, &sorter->runs.items[index].unread, record);
    status = advance(sorter, index);
    return status ? status : 1;
}

void nvl_sorter_free(struct nvl_sorter *sorter)
{
    if (!sorter)
        return;
    if (sorter->fd >= 0)
        close(sorter->fd);
    for (size_t i = 0; i < sorter->runs.count; i++)
        free(sorter->runs.items[i].window);
    free(sorter->runs.items);
    free(sorter->heap.values.items);
    free(sorter->entries.items);
    nvl_buffer_free(&sorter->packed);
    nvl_buffer_free(&sorter->unwritten);
    free(sorter);
}
