/* external_sort.c - sorts a budget's worth at a time into runs, then merges the runs.
 *
 * A packed record is the key, a mask of the words that are not zero, and those words. Each number
 * is a length and that many bytes, which takes no branch to write or to read.
 */
#include "base/external_sort.h"

#include "base/buffer.h"
#include "base/heap.h"
#include "base/io.h"
#include "base/scratch.h"
#include "base/search.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_PACKED                                                                                 \
    ((size_t)9 * (5 + NVL_SORT_MAX_RECORD / 8)) /* with room to read a word too far */
#define SHORT_RUN 16                            /* entries that are sorted by insertion */
#define WRITE_SIZE ((size_t)256 << 10)
#define WINDOW ((size_t)32 << 10)

struct entry {
    struct nvl_sort_key key;
    uint32_t offset, size; /* in `packed` */
};

struct run {
    off_t next, end; /* the part of the file that is not yet in the window */
    uint8_t *window;
    const uint8_t *unread, *filled; /* in the window */
    struct nvl_sort_key key;        /* of the record whose mask is next */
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
    struct nvl_heap heap; /* of indexes into `runs`, but for the leading one */
    struct run *leading;  /* has the next record; NULL after the last */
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

NVL_INLINE uint8_t *put_number(uint8_t *out, uint64_t number)
{
    unsigned size = (unsigned)(71 - __builtin_clzll(number | 1)) / 8;
    *out = (uint8_t)size;
    memcpy(out + 1, &number, 8);
    return out + 1 + size;
}

NVL_INLINE uint64_t take_number(const uint8_t **at)
{
    unsigned size = **at;
    uint64_t number;
    memcpy(&number, *at + 1, 8);
    *at += 1 + size;
    return number & UINT64_MAX >> (64 - 8 * size);
}

NVL_INLINE bool precedes(const struct entry *a, const struct entry *b)
{
    return nvl_sort_key_order(&a->key, &b->key) < 0;
}

/* Merges only where the two halves overlap. Events come nearly in order, and then cost little. */
static void merge(struct entry *all, size_t middle, size_t count, struct entry *spare)
{
    if (!precedes(&all[middle], &all[middle - 1]))
        return;
    size_t to = NVL_PARTITION_POINT(i, 0, middle, !precedes(&all[middle], &all[i]));
    const struct entry *left = spare,
                       *left_end = mempcpy(spare, all + to, (middle - to) * sizeof *all);
    for (const struct entry *right = all + middle; left < left_end;)
        all[to++] = right < all + count && precedes(right, left) ? *right++ : *left++;
}

/* Stable. `spare` has room for half of them. */
// NOLINTNEXTLINE(misc-no-recursion): its depth is the logarithm of the count
static void merge_sort(struct entry *all, size_t count, struct entry *spare)
{
    if (count > SHORT_RUN) {
        merge_sort(all, count / 2, spare);
        merge_sort(all + count / 2, count - count / 2, spare);
        merge(all, count / 2, count, spare);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        struct entry entry = all[i];
        size_t to = i;
        for (; to && precedes(&entry, &all[to - 1]); to--)
            all[to] = all[to - 1];
        all[to] = entry;
    }
}

static int sort_entries(struct nvl_sorter *sorter)
{
    struct entry *spare = malloc((sorter->entries.count / 2 + 1) * sizeof *spare);
    if (!spare)
        return -ENOMEM;
    merge_sort(sorter->entries.items, sorter->entries.count, spare);
    free(spare);
    return 0;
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

    struct nvl_buffer *out = &sorter->unwritten;
    int status = sort_entries(sorter);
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
    struct entry *entry = sorter->entries.count < sorter->entries.capacity
                              ? &sorter->entries.items[sorter->entries.count++]
                              : NVL_ARRAY_PUSH(sorter->entries);
    if (!entry || !nvl_buffer_reserve(packed, MAX_PACKED))
        return -ENOMEM;

    const uint64_t __attribute__((may_alias)) *words = record;
    uint64_t mask = 0;
    for (size_t i = 0; i < sorter->words; i++)
        mask |= (uint64_t)(words[i] != 0) << i;

    uint8_t *start = packed->data + packed->size, *out = start;
    for (size_t i = 0; i < NVL_COUNT(key.word); i++)
        out = put_number(out, key.word[i]);
    out = put_number(out, mask);
    for (; mask; mask &= mask - 1)
        out = put_number(out, words[__builtin_ctzll(mask)]);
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

NVL_INLINE void take_key(const uint8_t **at, struct nvl_sort_key *key)
{
    for (size_t i = 0; i < NVL_COUNT(key->word); i++)
        key->word[i] = take_number(at);
}

/* Returns where it ends. */
static const uint8_t *take_record(const struct nvl_sorter *sorter, const uint8_t *at, void *record)
{
    memset(record, 0, sorter->words * 8);
    for (uint64_t mask = take_number(&at); mask; mask &= mask - 1) {
        uint64_t word = take_number(&at);
        memcpy((char *)record + 8 * __builtin_ctzll(mask), &word, 8);
    }
    return at;
}

static bool run_is_before(const void *context, uint64_t a, uint64_t b)
{
    const struct run *runs = context;
    int order = nvl_sort_key_order(&runs[a].key, &runs[b].key);
    return order ? order < 0 : a < b;
}

/* Reads a run's next key. Returns 1, 0 if it has no more, or a negative errno. */
static int advance(const struct nvl_sorter *sorter, struct run *run)
{
    size_t left = (size_t)(run->filled - run->unread);
    if (left < MAX_PACKED && run->next < run->end) {
        size_t size = NVL_MIN(WINDOW - left, (size_t)(run->end - run->next));
        memmove(run->window, run->unread, left);
        ssize_t got = nvl_read_at(sorter->fd, run->window + left, size, run->next);
        if (got != (ssize_t)size)
            return got < 0 ? (int)got : -EIO;
        run->next += got;
        run->unread = run->window;
        run->filled = run->window + left + size;
    }
    if (run->unread == run->filled)
        return 0;
    take_key(&run->unread, &run->key);
    return 1;
}

/* Advances a run that is not on the heap, and finds the one that leads after that. */
static int choose_leading(struct nvl_sorter *sorter, struct run *run)
{
    struct nvl_heap *heap = &sorter->heap;
    struct run *runs = sorter->runs.items;
    int more = advance(sorter, run);
    if (more < 0)
        return more;
    sorter->leading = more ? run : NULL;
    size_t index = (size_t)(run - runs);
    if (!heap->values.count || (more && run_is_before(runs, index, heap->values.items[0])))
        return 0;
    sorter->leading = &runs[nvl_heap_pop(heap, run_is_before, runs)];
    return more ? nvl_heap_push(heap, index, run_is_before, runs) : 0;
}

static int start_merge(struct nvl_sorter *sorter)
{
    int status = write_run(sorter);
    nvl_buffer_free(&sorter->packed);
    free(sorter->entries.items);
    memset(&sorter->entries, 0, sizeof sorter->entries);
    struct run *runs = sorter->runs.items;
    for (struct run *run = runs; run < runs + sorter->runs.count && !status; run++) {
        run->unread = run->filled = run->window = calloc(1, WINDOW + 8);
        if (!run->window ||
            (sorter->leading &&
             nvl_heap_push(&sorter->heap, (uint64_t)(sorter->leading - runs), run_is_before, runs)))
            return -ENOMEM;
        status = choose_leading(sorter, run);
    }
    return status;
}

int nvl_sorter_next(struct nvl_sorter *sorter, struct nvl_sort_key *key, void *record)
{
    int status = 0;
    if (!sorter->reading) {
        sorter->reading = true;
        if ((status = sorter->runs.count ? start_merge(sorter) : sort_entries(sorter)))
            return status;
    }
    if (sorter->next_entry < sorter->entries.count) {
        const uint8_t *at =
            sorter->packed.data + sorter->entries.items[sorter->next_entry++].offset;
        take_key(&at, key);
        take_record(sorter, at, record);
        return 1;
    }
    struct run *run = sorter->leading;
    if (!run)
        return 0;
    *key = run->key;
    run->unread = take_record(sorter, run->unread, record);
    status = choose_leading(sorter, run);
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
