#include "import/exported.h"

#include "base/io.h"
#include "base/pattern.h"
#include "import/importers/database.h"
#include "trace/trace.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define TAIL_BYTES (1 << 20) /* room for the captures of 60,000 ranks */

void nvl_export_sources(const struct nvtxlite_trace *trace, struct nvl_buffer *out)
{
    const char *space = "";
    for (size_t i = 0; i < trace->files.count; i++) {
        if (!trace->files.items[i].chunks.count)
            continue;
        nvl_buffer_printf(out, "%s%" PRIx64, space, trace->files.items[i].state.capture);
        space = " ";
    }
}

static bool is_chrome_export(int fd, uint64_t size, struct nvl_buffer *sources)
{
    static const char key[] = "\"sources\":\"";
    char *tail = calloc(1, TAIL_BYTES + 1);
    if (!tail)
        return false;
    nvl_read_at(fd, tail, TAIL_BYTES, size - NVL_MIN(size, TAIL_BYTES));
    const char *ours = strstr(tail, "\n],\"otherData\":{\"version\":\"nvtxlite ");
    const char *list = ours ? strstr(ours, key) : NULL;
    if (list && sources) {
        list += strlen(key);
        nvl_buffer_printf(sources, "%.*s", (int)strcspn(list, "\""), list);
    }
    bool found = ours != NULL;
    free(tail);
    return found;
}

static bool is_sqlite_export(const char *path, struct nvl_buffer *sources)
{
    static const char sql[] =
        "SELECT (SELECT value FROM META_DATA_EXPORT WHERE name = '" NVL_SOURCES_KEY "') "
        "FROM META_DATA_EXPORT WHERE name = 'EXPORT_PRODUCT_NAME' AND value = 'nvtxlite'";
    sqlite3 *handle = NULL;
    sqlite3_stmt *query = NULL;
    /* A view of that name could run for ever. */
    bool found = !nvl_database_open(path, &handle) &&
                 !sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) &&
                 !sqlite3_prepare_v2(handle, sql, -1, &query, NULL) &&
                 sqlite3_step(query) == SQLITE_ROW;
    if (found && sources && sqlite3_column_text(query, 0))
        nvl_buffer_printf(sources, "%s", (const char *)sqlite3_column_text(query, 0));
    sqlite3_finalize(query);
    sqlite3_close(handle);
    return found;
}

bool nvl_is_export(const char *path, struct nvl_buffer *sources)
{
    struct stat st;
    char head[64] = "";
    int fd = stat(path, &st) || !S_ISREG(st.st_mode) ? -1 : nvl_open(path, O_RDONLY, 0);
    if (fd < 0)
        return false;
    nvl_read_at(fd, head, sizeof head - 1, 0);
    bool found = nvl_begins(head, "{\"events\":[\n") ||
                 (nvl_begins(head, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[") &&
                  is_chrome_export(fd, (uint64_t)st.st_size, sources)) ||
                 (!strcmp(head, "SQLite format 3") && is_sqlite_export(path, sources));
    close(fd);
    return found;
}
