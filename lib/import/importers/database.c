#include "import/importers/database.h"

#include "base/cuda_names.h"
#include "import/importers.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

/* Virtual tables have no pages. Neither they nor views are read, since they run code. */
#define TABLES "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"

static void fail(struct nvl_database *database)
{
    nvl_trace_builder_fail(database->builder, -EBADMSG,
                           "cannot read %s: %s; copy or export it again", database->builder->path,
                           sqlite3_errmsg(database->handle));
}

/* Frees `sql`. Returns NULL, which sqlite3_finalize() accepts, after a failure. */
static sqlite3_stmt *prepare(struct nvl_database *database, char *sql)
{
    sqlite3_stmt *query = NULL;
    if (!nvl_trace_builder_check(database->builder, sql ? 0 : -ENOMEM) &&
        sqlite3_prepare_v2(database->handle, sql, -1, &query, NULL))
        fail(database);
    sqlite3_free(sql);
    return query;
}

static bool step(struct nvl_database *database, sqlite3_stmt *query)
{
    int result = database->builder->status ? SQLITE_DONE : sqlite3_step(query);
    if (result != SQLITE_ROW && result != SQLITE_DONE)
        fail(database);
    return result == SQLITE_ROW;
}

static uint64_t count(struct nvl_database *database, char *sql)
{
    sqlite3_stmt *query = prepare(database, sql);
    uint64_t number = step(database, query) ? (uint64_t)sqlite3_column_int64(query, 0) : 0;
    sqlite3_finalize(query);
    return number;
}

static uint64_t count_rows(struct nvl_database *database, const unsigned char *table)
{
    return count(database, sqlite3_mprintf("SELECT count(*) FROM \"%w\"", table));
}

static bool has_table(struct nvl_database *database, const char *table)
{
    return count(database,
                 sqlite3_mprintf("SELECT count(*) FROM (" TABLES ") WHERE name = %Q", table));
}

static void read_table(struct nvl_database *database, const struct nvl_table_reader *reader)
{
    const char *table = reader->table;
    if (!has_table(database, table))
        return;
    nvl_trace_builder_check(database->builder,
                            nvl_dict_intern(&database->tables, table) ? 0 : -ENOMEM);
    nvl_map_clear(&database->places);
    database->row = prepare(database, sqlite3_mprintf("SELECT * FROM %s %s", table, reader->order));
    while (step(database, database->row)) {
        reader->read(database);
        if (++database->rows % 16384 == 0 && database->rows < database->expected_rows)
            nvl_trace_builder_progress(database->builder,
                                       (double)database->rows / (double)database->expected_rows);
    }
    sqlite3_finalize(database->row);
}

void nvl_database_read(struct nvl_database *database, const struct nvl_table_reader *readers)
{
    for (; readers->table; readers++)
        read_table(database, readers);
}

/* -1 for a missing column, which SQLite reads as NULL. */
static int place(struct nvl_database *database, const char *column)
{
    uint64_t known = nvl_map_get(&database->places, (uintptr_t)column, 0);
    if (known)
        return (int)known - 2;
    int at = sqlite3_column_count(database->row);
    while (at-- && sqlite3_stricmp(column, sqlite3_column_name(database->row, at)))
        ;
    nvl_trace_builder_check(database->builder,
                            nvl_map_put(&database->places, (uintptr_t)column, 0, (uint64_t)at + 2));
    return at;
}

bool nvl_row_has(struct nvl_database *database, const char *column)
{
    return sqlite3_column_type(database->row, place(database, column)) != SQLITE_NULL;
}

uint64_t nvl_row_number(struct nvl_database *database, const char *column)
{
    return (uint64_t)sqlite3_column_int64(database->row, place(database, column));
}

double nvl_row_real(struct nvl_database *database, const char *column)
{
    return sqlite3_column_double(database->row, place(database, column));
}

int64_t nvl_row_time(struct nvl_database *database, const char *column)
{
    int type = sqlite3_column_type(database->row, place(database, column));
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT
               ? (int64_t)nvl_row_number(database, column)
               : NVL_NO_TIME;
}

const char *nvl_row_text(struct nvl_database *database, const char *column)
{
    return (const char *)sqlite3_column_text(database->row, place(database, column));
}

void nvl_row_blob(struct nvl_database *database, const char *column, void *out, size_t size)
{
    int at = place(database, column);
    const void *data = sqlite3_column_blob(database->row, at);
    size_t stored = (size_t)sqlite3_column_bytes(database->row, at);
    memset(out, 0, size);
    if (data)
        memcpy(out, data, NVL_MIN(size, stored));
}

void nvl_row_keep_string(struct nvl_database *database, const char *id_column)
{
    const char *text = nvl_row_text(database, "value");
    text = nvl_dict_intern(&database->builder->kept, text ? text : "");
    uint64_t id = nvl_row_number(database, id_column);
    nvl_trace_builder_check(database->builder,
                            text ? nvl_map_put(&database->strings, id, 0, (uintptr_t)text)
                                 : -ENOMEM);
}

const char *nvl_row_string(struct nvl_database *database, const char *column)
{
    return nvl_row_has(database, column)
               ? nvl_map_pointer(&database->strings, nvl_row_number(database, column), 0)
               : NULL;
}

void nvl_row_slots(struct nvl_database *database, const struct nvl_slot_name *columns,
                   union nvtxlite_fields *fields)
{
    for (; columns->name; columns++)
        fields->slot[columns->slot] = nvl_row_number(database, columns->name);
}

struct nvtxlite_event nvl_row_gpu(struct nvl_database *database, enum nvtxlite_kind kind,
                                  union nvtxlite_fields *fields)
{
    memset(fields, 0, sizeof *fields);
    nvl_row_slots(database, nvl_gpu_columns, fields);
    if (kind == NVTXLITE_KERNEL)
        nvl_row_slots(database, nvl_kernel_columns, fields);
    if (kind == NVTXLITE_MEMCPY || kind == NVTXLITE_MEMSET) {
        nvl_row_slots(database, kind == NVTXLITE_MEMCPY ? nvl_copy_columns : nvl_memset_columns,
                      fields);
        if (!nvl_row_has(database, "bytes"))
            fields->gpu.bytes = NVTXLITE_UNKNOWN;
    }
    if (kind == NVTXLITE_GPU_SYNC || kind == NVTXLITE_CUDA_EVENT) {
        bool nvprof = nvl_row_has(database, "cudaEventId");
        uint32_t event = (uint32_t)nvl_row_number(database, nvprof ? "cudaEventId" : "eventId");
        fields->gpu.value = event == UINT32_MAX ? NVTXLITE_UNKNOWN : event;
        fields->gpu.sync_id = nvl_sync_id(nvl_row_number(database, "eventSyncId"));
    }
    if ((uint32_t)fields->gpu.stream == UINT32_MAX)
        fields->gpu.stream = NVTXLITE_UNKNOWN;
    if (kind == NVTXLITE_CUDA_EVENT)
        return (struct nvtxlite_event){kind, .fields = fields};
    return (struct nvtxlite_event){kind, .start = nvl_row_time(database, "start"),
                                   .end = nvl_row_time(database, "end"), .fields = fields};
}

void nvl_database_learn(struct nvl_database *database, uint64_t a, uint64_t b, uint64_t value)
{
    nvl_trace_builder_check(database->builder, nvl_map_put(&database->facts, a, b, value));
}

/* Lists the tables of timed events or of counters that no importer asked for. */
static void note_left_out(struct nvl_database *database)
{
    struct nvl_buffer list = {0};
    sqlite3_stmt *query = prepare(
        database, sqlite3_mprintf("%s", TABLES
                                  " AND EXISTS (SELECT 1 FROM pragma_table_info(sqlite_master.name)"
                                  " AS c WHERE c.name IN ('start', 'timestamp', 'instance'))"
                                  " AND name NOT LIKE 'DIAGNOSTIC%'"));
    while (step(database, query)) {
        const unsigned char *table = sqlite3_column_text(query, 0);
        size_t size = (size_t)sqlite3_column_bytes(query, 0);
        uint64_t rows =
            nvl_dict_find(&database->tables, 0, table, size) < 0 ? count_rows(database, table) : 0;
        if (rows)
            nvl_buffer_printf(&list, "%s%s (%" PRIu64 ")", list.size ? ", " : "", table, rows);
    }
    sqlite3_finalize(query);
    if (!nvl_trace_builder_check(database->builder, list.failed ? -ENOMEM : 0) && list.size)
        nvl_trace_builder_note(database->builder, NVTXLITE_INFO,
                               "has rows that are not imported: %s", (const char *)list.data);
    nvl_buffer_free(&list);
}

/* Reading a journal would mean writing beside the file. */
static void note_journal(struct nvl_trace_builder *builder, const char *path)
{
    static const char *const suffixes[] = {"-wal", "-journal"};
    for (size_t i = 0; i < NVL_COUNT(suffixes); i++) {
        char name[PATH_MAX + 16];
        struct stat st;
        snprintf(name, sizeof name, "%s%s", path, suffixes[i]);
        if (!stat(name, &st) && st.st_size)
            nvl_trace_builder_loss(
                builder, NVTXLITE_UNKNOWN,
                "has changes in a -wal or -journal file, which is not read; let its "
                "writer finish, or run `sqlite3 FILE vacuum`");
    }
}

/* An immutable database is read with no lock and no side file. */
int nvl_database_open(const char *path, sqlite3 **handle)
{
    struct nvl_buffer uri = {0};
    nvl_buffer_printf(&uri, "file:%s", *path == '/' ? "" : "./");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        nvl_buffer_printf(&uri, isalnum(*at) ? "%c" : "%%%02x", *at);
    nvl_buffer_printf(&uri, "?immutable=1");
    int code =
        uri.failed
            ? SQLITE_NOMEM
            : sqlite3_open_v2((const char *)uri.data, handle,
                              SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    nvl_buffer_free(&uri);
    return code ? code
                : sqlite3_exec(*handle, "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON",
                               NULL, NULL, NULL);
}

void nvl_database_import(struct nvl_trace_builder *builder, const char *path)
{
    struct nvl_database database = {builder};
    if (nvl_database_open(path, &database.handle))
        fail(&database);
    sqlite3_stmt *query = prepare(&database, sqlite3_mprintf(TABLES));
    while (builder->progress && step(&database, query))
        database.expected_rows += count_rows(&database, sqlite3_column_text(query, 0));
    sqlite3_finalize(query);

    if (has_table(&database, "StringIds") || has_table(&database, "NVTX_EVENTS"))
        nvl_import_nsys(&database);
    else if (has_table(&database, "StringTable"))
        nvl_import_nvprof(&database);
    else
        nvl_trace_builder_fail(
            builder, -ENOEXEC,
            "%s is an SQLite database without the tables of nsys or nvprof; name what "
            "`nsys export --type sqlite` or `nvprof -o` wrote",
            builder->path);
    note_left_out(&database);
    note_journal(builder, path);
    sqlite3_close(database.handle);
    nvl_map_free(&database.places);
    nvl_map_free(&database.strings);
    nvl_map_free(&database.facts);
    nvl_dict_free(&database.tables);
}

bool nvl_import_database(struct nvl_trace_builder *builder, const struct nvl_profile *profile)
{
    if (strcmp(profile->head, "SQLite format 3") != 0)
        return false;
    if (!nvl_refuse_compressed(builder, profile))
        nvl_database_import(builder, builder->path);
    return true;
}
