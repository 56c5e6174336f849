#include "report/partial/partial.h"

#include "base/cursor.h"
#include "model/counters.h"

#include <errno.h>
#include <string.h>

#define MAGIC "nvtxlite partial " NVL_VERSION

static void put_text(struct nvl_buffer *out, const char *text)
{
    text = text ? text : "";
    nvl_buffer_append(out, text, strlen(text) + 1);
}

uint32_t nvl_partial_open(struct nvl_partial *partial, struct nvl_record_name name)
{
    struct nvl_buffer *key = &partial->key;
    nvl_buffer_clear(key);
    nvl_buffer_append(key, &name.type, 1);
    put_text(key, name.first);
    put_text(key, name.second);
    int64_t index =
        key->failed ? -ENOMEM : nvl_dict_add(&partial->names, name.parent, key->data, key->size);
    struct nvl_record *record = index < 0 ? NULL : NVL_ARRAY_AT(partial->records, index);
    return record ? (uint32_t)index + 1 : 0;
}

uint32_t nvl_partial_add(struct nvl_partial *partial, struct nvl_record_name name,
                         const int64_t sums[NVL_RECORD_SUMS])
{
    uint32_t number = nvl_partial_open(partial, name);
    for (size_t i = 0; number && i < NVL_RECORD_SUMS; i++) {
        int64_t *sum = &nvl_partial_record(partial, number)->sums[i];
        *sum = nvl_add_capped(*sum, sums[i]);
    }
    return number;
}

struct nvl_record_name nvl_partial_name(const struct nvl_partial *partial, uint32_t number)
{
    const struct nvl_dict_entry *entry = partial->names.entries.items[number - 1];
    const char *first = entry->text + 1;
    return (struct nvl_record_name){entry->tag, (uint8_t)*entry->text, first,
                                    first + strlen(first) + 1};
}

/* Values in rising order, as they are sent: each one's step from the last, doubled, and plus 1 if
 * a count other than 1 follows. */
struct steps {
    struct nvl_buffer *out;
    int64_t last;
};

static void put_step(struct steps *steps, struct nvl_repeat repeat)
{
    nvl_buffer_varint(steps->out, (uint64_t)(repeat.value - steps->last) << 1 | (repeat.count > 1));
    if (repeat.count > 1)
        nvl_buffer_varint(steps->out, (uint64_t)repeat.count);
    steps->last = repeat.value;
}

static int push(struct nvl_record *record, struct nvl_repeat repeat)
{
    size_t count = record->repeats.count;
    struct nvl_repeat *last = count && record->repeats.items[count - 1].value == repeat.value
                                  ? &record->repeats.items[count - 1]
                                  : NVL_ARRAY_PUSH(record->repeats);
    if (!last)
        return -ENOMEM;
    *last = (struct nvl_repeat){repeat.value, nvl_add_capped(last->count, repeat.count)};
    return 0;
}

/* Takes over the repeats of `more`. */
static int join(struct nvl_record *record, struct nvl_record *more, int status)
{
    struct nvl_record both = {0};
    const struct nvl_repeat *a = record->repeats.items, *b = more->repeats.items;
    size_t a_count = record->repeats.count, b_count = more->repeats.count;
    for (size_t i = 0, j = 0; (i < a_count || j < b_count) && !status;)
        status =
            push(&both, j == b_count || (i < a_count && a[i].value < b[j].value) ? a[i++] : b[j++]);
    free(record->repeats.items);
    free(more->repeats.items);
    record->repeats = both.repeats;
    return status;
}

static int add_binned(struct nvl_distribution *to, const struct nvl_distribution *from)
{
    struct nvl_buffer text = {0};
    nvl_distribution_save(from, &text);
    int status =
        text.failed ? -ENOMEM : nvl_distribution_merge(to, (char *)text.data, &(int64_t){0});
    nvl_buffer_free(&text);
    return status;
}

int nvl_record_add_times(struct nvl_record *record, const struct nvl_distribution *times)
{
    if (nvl_distribution_is_merged(times))
        return add_binned(&record->binned, times);
    if (nvl_distribution_is_binned(times))
        return -EOVERFLOW;
    struct nvl_record more = {0};
    const struct nvl_spread *spread = nvl_spread_of(times);
    struct nvl_moments moments = nvl_distribution_moments(times);
    if (!spread)
        return moments.count ? join(record, &more, push(&more, (struct nvl_repeat){moments.min, 1}))
                             : 0;
    int status = 0;
    for (int64_t value = 0; value < spread->short_limit && !status; value++)
        if (spread->shorts[value])
            status = push(&more, (struct nvl_repeat){value, spread->shorts[value]});
    qsort(spread->values, spread->kept, sizeof *spread->values, nvl_order_int64);
    for (uint32_t i = 0; i < spread->kept && !status; i++)
        status = push(&more, (struct nvl_repeat){spread->values[i], 1});
    return join(record, &more, status);
}

int nvl_record_times(const struct nvl_record *record, struct nvl_distribution *times)
{
    const struct nvl_repeat *repeats = record->repeats.items;
    if (!record->binned.word)
        return nvl_distribution_view(times, repeats, record->repeats.count);
    int status = add_binned(times, &record->binned);
    for (size_t i = 0; i < record->repeats.count; i++)
        for (int64_t left = repeats[i].count; left && !status; left--)
            status = nvl_distribution_add(times, repeats[i].value, &(int64_t){0});
    return status;
}

void nvl_partial_write(const struct nvl_partial *partial, struct nvl_buffer *out)
{
    put_text(out, MAGIC);
    nvl_buffer_varint(out, partial->records.count);
    for (uint32_t number = 1; number <= partial->records.count; number++) {
        const struct nvl_record *record = nvl_partial_record(partial, number);
        struct nvl_record_name name = nvl_partial_name(partial, number);
        nvl_buffer_varint(out, name.parent);
        nvl_buffer_append(out, &name.type, 1);
        put_text(out, name.first);
        put_text(out, name.second);
        for (size_t i = 0; i < NVL_RECORD_SUMS; i++)
            nvl_buffer_varint(out, (uint64_t)record->sums[i]);
        nvl_buffer_varint(out, (uint64_t)record->delta);
        if (record->binned.word)
            nvl_distribution_save(&record->binned, out);
        put_text(out, NULL);
        nvl_buffer_varint(out, record->list.size);
        nvl_buffer_append(out, record->list.data, record->list.size);
        nvl_buffer_varint(out, record->repeats.count);
        struct steps steps = {out};
        for (size_t i = 0; i < record->repeats.count; i++)
            put_step(&steps, record->repeats.items[i]);
    }
}

static int64_t get_count(struct nvl_cursor *in)
{
    uint64_t count = nvl_cursor_varint(in);
    in->bad |= count > INT64_MAX;
    return in->bad ? 0 : (int64_t)count;
}

static int get_list(struct nvl_cursor *in, struct nvl_buffer *list)
{
    uint64_t size = nvl_cursor_varint(in);
    const uint8_t *items = nvl_cursor_take(in, size);
    if (items)
        nvl_buffer_append(list, items, size);
    return list->failed ? -ENOMEM : 0;
}

static int get_repeats(struct nvl_cursor *in, struct nvl_record *record)
{
    struct nvl_record more = {0};
    int64_t value = 0;
    int status = 0;
    for (int64_t left = get_count(in); left && !status && !in->bad; left--) {
        uint64_t step = nvl_cursor_varint(in);
        value = nvl_add_capped(value, (int64_t)(step >> 1));
        status = push(&more, (struct nvl_repeat){value, step & 1 ? get_count(in) : 1});
    }
    return join(record, &more, status);
}

/* `numbers` has ours for each of theirs so far, after a 0. Returns ours, or a negative errno. */
static int64_t get_record(struct nvl_partial *partial, struct nvl_cursor *in,
                          const uint32_t *numbers, size_t count)
{
    uint64_t parent = nvl_cursor_varint(in);
    if (parent >= count)
        return -EBADMSG;
    struct nvl_record_name name = {numbers[parent], nvl_cursor_byte(in)};
    name.first = nvl_cursor_text(in);
    name.second = nvl_cursor_text(in);
    int64_t sums[NVL_RECORD_SUMS];
    for (size_t i = 0; i < NVL_RECORD_SUMS; i++)
        sums[i] = get_count(in);
    uint32_t number = nvl_partial_add(partial, name, sums);
    if (!number)
        return -ENOMEM;
    struct nvl_record *record = nvl_partial_record(partial, number);
    record->delta = nvl_delta_add(record->delta, (int64_t)nvl_cursor_varint(in));
    if (nvl_distribution_merge(&record->binned, nvl_cursor_text(in), &(int64_t){0}) ||
        get_list(in, &record->list) || get_repeats(in, record))
        return -ENOMEM;
    return in->bad ? -EBADMSG : (int64_t)number;
}

int nvl_partial_read(struct nvl_partial *partial, const uint8_t *data, size_t size)
{
    struct nvl_cursor in = nvl_cursor_over(data, size);
    if (strcmp(nvl_cursor_text(&in), MAGIC) != 0)
        return -EPROTO;
    int64_t count = get_count(&in);
    if (in.bad || (uint64_t)count > size)
        return -EBADMSG;
    uint32_t *numbers = calloc((size_t)count + 1, sizeof *numbers);
    int64_t number = numbers ? 0 : -ENOMEM;
    for (size_t i = 1; i <= (size_t)count && number >= 0; i++)
        numbers[i] = (uint32_t)(number = get_record(partial, &in, numbers, i));
    free(numbers);
    return (int)NVL_MIN(number, 0);
}

void nvl_partial_free(struct nvl_partial *partial)
{
    for (size_t i = 0; i < partial->records.count; i++) {
        free(partial->records.items[i].repeats.items);
        nvl_buffer_free(&partial->records.items[i].list);
        nvl_distribution_free(&partial->records.items[i].binned);
    }
    free(partial->records.items);
    nvl_dict_free(&partial->names);
    nvl_buffer_free(&partial->key);
}
