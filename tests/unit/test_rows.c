/* Arrays of rows, on both sides of the size at which they move to a file. */
#include "base/rows.h"
#include "base/search.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct row {
    uint64_t key, serial, padding[6];
};

static uint64_t key_of(uint64_t serial)
{
    return serial * 6364136223846793005 >> 52;
}

static struct nvl_sort_key by_key(const void *row)
{
    return (struct nvl_sort_key){{((const struct row *)row)->key}};
}

static void check_rows(size_t count, bool spills)
{
    NVL_ROWS(struct row) table = {0};
    uint64_t below = 0;
    for (uint64_t serial = 0; serial < count; serial++) {
        assert_int_equal(NVL_ROWS_ADD(table, {key_of(serial), serial}), 0);
        below += key_of(serial) < 1000;
    }
    assert_true(!!table.rows.file == spills);
    assert_int_equal(NVL_ROWS_SORT(table, 0, by_key), 0);
    assert_int_equal(table.count, count);
    for (size_t i = 1; i < count; i++) {
        const struct row *a = NVL_ROW(table, i - 1), *b = NVL_ROW(table, i);
        assert_int_equal(b->key, key_of(b->serial));
        assert_true(a->key < b->key || (a->key == b->key && a->serial < b->serial));
    }
    assert_int_equal(NVL_PARTITION_POINT(i, 0, count, NVL_ROW(table, i)->key < 1000), below);
    NVL_ROWS_FREE(table);
}

static void on_the_heap(void **state)
{
    (void)state;
    check_rows(0, false);
    check_rows(1000, false);
}

static void in_a_file(void **state)
{
    (void)state;
    check_rows(5 * NVL_ROWS_BUDGET / 2 / sizeof(struct row), true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(on_the_heap), cmocka_unit_test(in_a_file)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
