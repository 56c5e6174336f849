#include "sql/index.h"

#include "base/hash.h"

#define LEVEL_BITS 4

int nvl_column_of_type(const struct nvl_model_table *table, enum nvl_column_type type)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].type == type)
            return (int)i;
    return -1;
}

int64_t nvl_index_text_key(const char *text)
{
    return (int64_t)nvl_hash_bytes(text, strlen(text), 0);
}

static struct nvl_sort_key by_key(const void *row)
{
    return (struct nvl_sort_key){{NVL_SORT_TIME(((const struct nvl_index_entry *)row)->key)}};
}

static size_t run_shift(size_t level)
{
    return LEVEL_BITS * (level + 1);
}

static int find_latest_ends(struct nvl_index *index)
{
    int status = 0;
    for (size_t i = 0; i < index->entries.count && !status; i++) {
        int64_t end = NVL_ROW(index->entries, i)->end;
        for (size_t level = 0; level < NVL_INDEX_LEVELS && !status; level++) {
            size_t run = i >> run_shift(level);
            if (run == index->latest[level].count)
                status = NVL_ROWS_ADD(index->latest[level], end);
            else if (*NVL_ROW(index->latest[level], run) < end)
                *NVL_ROW(index->latest[level], run) = end;
            else
                break;
        }
    }
    return status;
}

int nvl_index_build(struct nvl_index *index, struct nvl_model *model,
                    const struct nvl_model_table *table, size_t column)
{
    bool starts = table->columns[column].type == NVL_COLUMN_START;
    int ends = starts ? nvl_column_of_type(table, NVL_COLUMN_END) : -1, status = 0;
    index->built = true;
    for (size_t id = 1, count = table->end(model); id < count && !status; id++) {
        if (table->omits && table->omits(model, (uint32_t)id))
            continue;
        struct nvl_value key = table->value(model, (uint32_t)id, column), end = {0};
        if (ends >= 0)
            end = table->value(model, (uint32_t)id, (size_t)ends);
        if (key.type == NVL_VALUE_TEXT)
            key.integer = nvl_index_text_key(key.text);
        if (key.type != NVL_VALUE_NULL)
            status =
                NVL_ROWS_ADD(index->entries, {key.integer, end.type ? end.integer : INT64_MIN, id});
    }
    if (!status)
        status = NVL_ROWS_SORT(index->entries, 0, by_key);
    return status || ends < 0 ? status : find_latest_ends(index);
}

size_t nvl_index_ended(const struct nvl_index *index, size_t position, bool backwards, int64_t time)
{
    if (NVL_ROW(index->entries, position)->end >= time)
        return 0;
    size_t run = 1;
    for (size_t level = 0; level < NVL_INDEX_LEVELS &&
                           *NVL_ROW(index->latest[level], position >> run_shift(level)) < time;
         level++)
        run <<= LEVEL_BITS;
    return backwards ? position % run + 1 : run - position % run;
}

void nvl_index_free(struct nvl_index *index)
{
    NVL_ROWS_FREE(index->entries);
    for (size_t level = 0; level < NVL_INDEX_LEVELS; level++)
        NVL_ROWS_FREE(index->latest[level]);
}
