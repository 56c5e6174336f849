/* index.h - a table's rows in the order of one column. A zeroed one is not built. */
#ifndef NVL_SQL_INDEX_H
#define NVL_SQL_INDEX_H

#include "model/catalog.h"

#define NVL_INDEX_LEVELS 7

struct nvl_index_entry {
    int64_t key; /* an integer, or the hash of a text */
    int64_t end; /* in an index of starts: the row's end, or INT64_MIN */
    uint64_t id;
};

struct nvl_index {
    bool built;
    NVL_ROWS(struct nvl_index_entry) entries; /* rows with NULL are left out */
    /* In an index of starts: the latest end in each run of 16, 256, 4096... entries. */
    NVL_ROWS(int64_t) latest[NVL_INDEX_LEVELS];
};

/* The position of the table's first column of that type, or -1. */
int nvl_column_of_type(const struct nvl_model_table *table, enum nvl_column_type type);

int64_t nvl_index_text_key(const char *text);

/* Returns 0 or a negative errno; free the index either way. */
int nvl_index_build(struct nvl_index *index, struct nvl_model *model,
                    const struct nvl_model_table *table, size_t column);

/* How many entries, from the one at `position` on, are known to end before `time`. */
size_t nvl_index_ended(const struct nvl_index *index, size_t position, bool backwards,
                       int64_t time);

void nvl_index_free(struct nvl_index *index);

#endif
