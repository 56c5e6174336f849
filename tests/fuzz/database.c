/* Fuzzes the importers of nsys and nvprof, rather than SQLite itself.
 *
 * Each line of an input is a row: a table's name, then words of the form COLUMN=VALUE. A table has
 * the columns of its first row.
 */
#include "imported.h"

#include <sqlite3.h>

static void add_row(sqlite3 *database, char *line)
{
    const char *table = strsep(&line, " ");
    sqlite3_str *columns = sqlite3_str_new(NULL), *types = sqlite3_str_new(NULL),
                *values = sqlite3_str_new(NULL);
    for (char *value; (value = strsep(&line, " "));) {
        const char *column = strsep(&value, "="), *comma = line ? "," : "";
        sqlite3_str_appendf(columns, "\"%w\"%s", column, comma);
        sqlite3_str_appendf(types, "\"%w\" INTEGER%s", column, comma);
        sqlite3_str_appendf(values, "%Q%s", value, comma);
    }
    char *create = sqlite3_mprintf("CREATE TABLE \"%w\" (%z)", table, sqlite3_str_finish(types));
    char *insert = sqlite3_mprintf("INSERT INTO \"%w\" (%z) VALUES (%z)", table,
                                   sqlite3_str_finish(columns), sqlite3_str_finish(values));
    /* Either may fail, which leaves the row out. */
    sqlite3_exec(database, create, NULL, NULL, NULL);
    sqlite3_exec(database, insert, NULL, NULL, NULL);
    sqlite3_free(create);
    sqlite3_free(insert);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[] = "database-XXXXXX", *text = strndup((const char *)data, size), *rest = text;
    sqlite3 *database;
    REQUIRE(text && !close(mkstemp(path)) && !sqlite3_open(path, &database));
    sqlite3_exec(database, "PRAGMA journal_mode = OFF; BEGIN", NULL, NULL, NULL);
    while (rest)
        add_row(database, strsep(&rest, "\n"));
    sqlite3_exec(database, "COMMIT", NULL, NULL, NULL);
    sqlite3_close(database);
    free(text);
    check_import(path, size);
    unlink(path);
    return 0;
}
