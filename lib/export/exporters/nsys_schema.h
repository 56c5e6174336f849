/* nsys_schema.h - a new database with nsys's tables, and adding rows to it.
 *
 * Give a row's values in the order of its table's columns in nsys_schema.c, then end the row. The
 * first failure is kept, after which calls do nothing.
 */
#ifndef NVL_EXPORT_EXPORTERS_NSYS_SCHEMA_H
#define NVL_EXPORT_EXPORTERS_NSYS_SCHEMA_H

#include "base/dict.h"
#include "import/columns.h"

enum nvl_nsys_table {
    NVL_TABLE_STRINGS,
    NVL_TABLE_META,
    NVL_TABLE_SESSION,
    NVL_TABLE_PROCESSES,
    NVL_TABLE_THREADS,
    NVL_TABLE_DEVICES,
    NVL_TABLE_DEVICE_NAMES,
    NVL_TABLE_CONTEXT_NAMES,
    NVL_TABLE_STREAM_NAMES,
    NVL_TABLE_COPY_KINDS,
    NVL_TABLE_MEMORY_KINDS,
    NVL_TABLE_SYNC_TYPES,
    NVL_TABLE_NVTX,
    NVL_TABLE_OS_CALLS,
    NVL_TABLE_CALLS,
    NVL_TABLE_OVERHEAD,
    NVL_TABLE_KERNELS, /* from here on, tables of the GPU */
    NVL_TABLE_COPIES,
    NVL_TABLE_MEMSETS,
    NVL_TABLE_SYNCS,
    NVL_TABLE_CUDA_EVENTS,
    NVL_TABLE_GRAPHS,
    NVL_TABLE_COUNT,
};

struct nvl_nsys_file {
    struct sqlite3 *handle;
    struct sqlite3_stmt *inserts[NVL_TABLE_COUNT];
    int own_columns[NVL_TABLE_COUNT]; /* those before the ones from fields */
    enum nvl_nsys_table table;        /* of the present row */
    int column;
    int status;
    struct nvl_dict strings;
    struct nvl_buffer text;
};

/* `file` is zeroed, and `path` an empty file. */
void nvl_nsys_create(struct nvl_nsys_file *file, const char *path);

/* Completes the database unless there was a failure, and frees the rest. Returns `status`. */
int nvl_nsys_close(struct nvl_nsys_file *file);

/* The id of a text in StringIds. It may add a row, so call it outside any other. */
int64_t nvl_nsys_string(struct nvl_nsys_file *file, const char *text);

void nvl_nsys_row(struct nvl_nsys_file *file, enum nvl_nsys_table table);
void nvl_nsys_number(struct nvl_nsys_file *file, int64_t number);
void nvl_nsys_number_if(struct nvl_nsys_file *file, bool known, int64_t number); /* else NULL */
void nvl_nsys_real(struct nvl_nsys_file *file, double real);
void nvl_nsys_text(struct nvl_nsys_file *file, const char *text); /* which may be NULL */

/* Columns that got no value are NULL, apart from those that the table takes from `fields`. */
void nvl_nsys_end(struct nvl_nsys_file *file, const union nvtxlite_fields *fields);

#endif
