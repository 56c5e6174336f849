#include "export/exporters/nsys_schema.h"

#include "base/cuda_names.h"
#include "base/schema.h"
#include "base/text.h"

#include <errno.h>
#include <sqlite3.h>
#include <string.h>

#define INT " INTEGER, "
#define TEXT " TEXT, "
#define GPU "start" INT "end" INT "globalPid" INT
#define GREEN "greenContextId" INT
#define ENUM "id INTEGER PRIMARY KEY, label" TEXT
#define NAMES "name" TEXT "hwId" INT "vmId" INT

static const struct table {
    const char *name, *columns;
    const struct nvl_slot_name *slots[2]; /* further columns, which come from an event's fields */
} tables[NVL_TABLE_COUNT] = {
    [NVL_TABLE_STRINGS] = {"StringIds", "id INTEGER PRIMARY KEY, value" TEXT},
    [NVL_TABLE_META] = {"META_DATA_EXPORT", "name" TEXT "value" TEXT},
    [NVL_TABLE_SESSION] = {"TARGET_INFO_SESSION_START_TIME", "utcEpochNs" INT},
    [NVL_TABLE_PROCESSES] = {"PROCESSES", "globalPid" INT "pid" INT "name" TEXT},
    [NVL_TABLE_THREADS] = {"ThreadNames", "nameId" INT "globalTid" INT "priority" INT},
    [NVL_TABLE_DEVICES] = {"TARGET_INFO_GPU", "name" TEXT "uuid" TEXT, {nvl_nsys_device_columns}},
    [NVL_TABLE_DEVICE_NAMES] = {"TARGET_INFO_NVTX_CUDA_DEVICE", NAMES "deviceId" INT},
    [NVL_TABLE_CONTEXT_NAMES] = {"TARGET_INFO_NVTX_CUDA_CONTEXT",
                                 NAMES "contextId" INT "processId" INT},
    [NVL_TABLE_STREAM_NAMES] = {"TARGET_INFO_NVTX_CUDA_STREAM",
                                NAMES "streamId" INT "processId" INT},
    [NVL_TABLE_COPY_KINDS] = {"ENUM_CUDA_MEMCPY_OPER", ENUM},
    [NVL_TABLE_MEMORY_KINDS] = {"ENUM_CUDA_MEM_KIND", ENUM},
    [NVL_TABLE_SYNC_TYPES] = {"ENUM_CUPTI_SYNC_TYPE", ENUM},
    /* Its rows are sorted into NVTX_EVENTS at the end. */
    [NVL_TABLE_NVTX] = {"temp.unsorted",
                        "start" INT "end" INT "eventType" INT "rangeId" INT "category" INT
                        "color" INT "text" TEXT "globalTid" INT "endGlobalTid" INT "textId" INT
                        "domainId" INT "uint64Value" INT "int64Value" INT
                        "doubleValue REAL, uint32Value" INT "int32Value" INT
                        "floatValue REAL, jsonTextId" INT "jsonText" TEXT "binaryData" TEXT},
    [NVL_TABLE_OS_CALLS] = {"OSRT_API",
                            "start" INT "end" INT "eventClass" INT "globalTid" INT "nameId" INT
                            "returnValue" INT "nestingLevel" INT "callchainId" INT},
    [NVL_TABLE_CALLS] = {"CUPTI_ACTIVITY_KIND_RUNTIME",
                         "start" INT "end" INT "eventClass" INT "globalTid" INT "nameId" INT
                         "callchainId" INT,
                         {nvl_call_columns}},
    [NVL_TABLE_OVERHEAD] = {"CUPTI_ACTIVITY_KIND_OVERHEAD",
                            "start" INT "end" INT "eventClass" INT "globalTid" INT
                            "correlationId" INT "nameId" INT "overheadType" INT},
    [NVL_TABLE_KERNELS] = {"CUPTI_ACTIVITY_KIND_KERNEL",
                           GPU "demangledName" INT "shortName" INT "mangledName" INT GREEN
                               "localMemoryTotal" INT "gridId" INT "sharedMemoryExecuted" INT,
                           {nvl_gpu_columns, nvl_kernel_columns}},
    [NVL_TABLE_COPIES] = {"CUPTI_ACTIVITY_KIND_MEMCPY",
                          GPU "dstKind" INT "srcKind" INT GREEN,
                          {nvl_gpu_columns, nvl_copy_columns}},
    [NVL_TABLE_MEMSETS] = {"CUPTI_ACTIVITY_KIND_MEMSET",
                           GPU "memKind" INT GREEN,
                           {nvl_gpu_columns, nvl_memset_columns}},
    [NVL_TABLE_SYNCS] = {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                         GPU "syncType" INT "eventId" INT "eventSyncId" INT GREEN,
                         {nvl_gpu_columns}},
    [NVL_TABLE_CUDA_EVENTS] = {"CUPTI_ACTIVITY_KIND_CUDA_EVENT",
                               "timestamp" INT "globalPid" INT "eventId" INT
                               "eventSyncId" INT GREEN,
                               {nvl_gpu_columns}},
    [NVL_TABLE_GRAPHS] = {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", GPU GREEN, {nvl_gpu_columns}},
};

static void check(struct nvl_nsys_file *file, int result)
{
    if (!file->status && result != SQLITE_OK && result != SQLITE_DONE)
        file->status = result == SQLITE_NOMEM ? -ENOMEM : result == SQLITE_FULL ? -ENOSPC : -EIO;
}

static void execute(struct nvl_nsys_file *file, const char *sql)
{
    if (!file->status)
        check(file,
              file->text.failed ? SQLITE_NOMEM : sqlite3_exec(file->handle, sql, NULL, NULL, NULL));
}

/* Returns the number of columns that come from fields. */
static int create_table(struct nvl_nsys_file *file, const struct table *table, const char *name)
{
    struct nvl_buffer *sql = &file->text;
    int count = 0;
    sql->size = 0;
    nvl_buffer_printf(sql, "CREATE TABLE %s (%s", name, table->columns);
    for (size_t i = 0; i < NVL_COUNT(table->slots); i++)
        for (const struct nvl_slot_name *slot = table->slots[i]; slot && slot->name;
             slot++, count++)
            nvl_buffer_printf(sql, "%s" INT, slot->name);
    sql->size -= sql->failed ? 0 : strlen(", ");
    nvl_buffer_printf(sql, ")");
    execute(file, (const char *)sql->data);
    return count;
}

static void list_names(struct nvl_nsys_file *file, enum nvl_nsys_table table,
                       const char *(*name)(uint64_t), uint64_t count)
{
    for (uint64_t id = 0; id < count; id++) {
        nvl_nsys_row(file, table);
        nvl_nsys_number(file, (int64_t)id);
        nvl_nsys_text(file, name(table == NVL_TABLE_MEMORY_KINDS ? (id + 1) % count : id));
        nvl_nsys_end(file, NULL);
    }
}

void nvl_nsys_create(struct nvl_nsys_file *file, const char *path)
{
    check(file,
          sqlite3_open_v2(path, &file->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    execute(file, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
    create_table(file, &tables[NVL_TABLE_NVTX], "NVTX_EVENTS");
    for (size_t i = 0; i < NVL_TABLE_COUNT; i++) {
        for (const char *at = tables[i].columns; *at; at++)
            file->own_columns[i] += *at == ',';
        int count = file->own_columns[i] + create_table(file, &tables[i], tables[i].name);
        file->text.size = 0;
        nvl_buffer_printf(&file->text, "INSERT INTO %s VALUES (", tables[i].name);
        while (count--)
            nvl_buffer_printf(&file->text, "?%c", count ? ',' : ')');
        check(file, file->text.failed ? SQLITE_NOMEM : SQLITE_OK);
        if (!file->status)
            check(file, sqlite3_prepare_v2(file->handle, (const char *)file->text.data, -1,
                                           &file->inserts[i], NULL));
    }
    list_names(file, NVL_TABLE_COPY_KINDS, nvl_copy_name, NVL_COPY_KINDS);
    list_names(file, NVL_TABLE_MEMORY_KINDS, nvl_memory_name, NVL_MEMORY_KINDS);
    list_names(file, NVL_TABLE_SYNC_TYPES, nvl_sync_name, NVL_SYNC_TYPES);
}

int nvl_nsys_close(struct nvl_nsys_file *file)
{
    /* Reports number ranges by their rows. Of equal ones, the outer was the last to end. */
    execute(file, "INSERT INTO NVTX_EVENTS SELECT * FROM unsorted"
                  " ORDER BY start, globalTid, end IS NOT NULL, end DESC, rowid DESC; COMMIT");
    for (size_t i = 0; i < NVL_TABLE_COUNT; i++)
        sqlite3_finalize(file->inserts[i]);
    check(file, sqlite3_close(file->handle));
    nvl_dict_free(&file->strings);
    nvl_buffer_free(&file->text);
    return file->status;
}

int64_t nvl_nsys_string(struct nvl_nsys_file *file, const char *text)
{
    size_t known = nvl_dict_count(&file->strings);
    int64_t id = nvl_dict_add(&file->strings, 0, text, strlen(text)) + 1;
    check(file, id > 0 ? SQLITE_OK : SQLITE_NOMEM);
    if (nvl_dict_count(&file->strings) > known) {
        nvl_nsys_row(file, NVL_TABLE_STRINGS);
        nvl_nsys_number(file, id);
        nvl_nsys_text(file, text);
        nvl_nsys_end(file, NULL);
    }
    return id;
}

void nvl_nsys_row(struct nvl_nsys_file *file, enum nvl_nsys_table table)
{
    file->table = table;
    file->column = 0;
}

void nvl_nsys_number_if(struct nvl_nsys_file *file, bool known, int64_t number)
{
    file->column++;
    if (known && !file->status)
        check(file, sqlite3_bind_int64(file->inserts[file->table], file->column, number));
}

void nvl_nsys_number(struct nvl_nsys_file *file, int64_t number)
{
    nvl_nsys_number_if(file, true, number);
}

void nvl_nsys_real(struct nvl_nsys_file *file, double real)
{
    if (!file->status)
        check(file, sqlite3_bind_double(file->inserts[file->table], ++file->column, real));
}

void nvl_nsys_text(struct nvl_nsys_file *file, const char *text)
{
    file->column++;
    if (!text || file->status)
        return;
    file->text.size = 0;
    nvl_text_utf8(&file->text, text);
    check(file, file->text.failed ? SQLITE_NOMEM
                                  : sqlite3_bind_text(file->inserts[file->table], file->column,
                                                      (const char *)file->text.data,
                                                      (int)file->text.size, SQLITE_TRANSIENT));
}

/* nsys writes NULL for an id that a record lacks, and marks "no stream" as CUPTI does. */
static void put_slot(struct nvl_nsys_file *file, size_t slot, const union nvtxlite_fields *fields)
{
    uint32_t bit = UINT32_C(1) << slot, optional = 0;
    uint64_t value = fields->slot[slot];
    if (file->table == NVL_TABLE_CALLS)
        optional = NVL_SLOT(api.correlation);
    if (file->table >= NVL_TABLE_KERNELS) {
        optional = NVL_SLOT(gpu.correlation) | NVL_SLOT(gpu.graph) | NVL_SLOT(gpu.graph_node);
        if (fields->gpu.copy_kind != NVTXLITE_COPY_PTOP)
            optional |= NVL_SLOT(gpu.source_device) | NVL_SLOT(gpu.target_device);
        if (bit == NVL_SLOT(gpu.stream) && value == NVTXLITE_UNKNOWN)
            value = UINT32_MAX;
    }
    nvl_nsys_number_if(file, value ? value != NVTXLITE_UNKNOWN : !(bit & optional), (int64_t)value);
}

void nvl_nsys_end(struct nvl_nsys_file *file, const union nvtxlite_fields *fields)
{
    const struct table *table = &tables[file->table];
    sqlite3_stmt *insert = file->inserts[file->table];
    if (file->status)
        return;
    file->column = file->own_columns[file->table];
    for (size_t i = 0; fields && i < NVL_COUNT(table->slots); i++)
        for (const struct nvl_slot_name *slot = table->slots[i]; slot && slot->name; slot++)
            put_slot(file, slot->slot, fields);
    check(file, sqlite3_step(insert));
    sqlite3_reset(insert);
    sqlite3_clear_bindings(insert);
}
