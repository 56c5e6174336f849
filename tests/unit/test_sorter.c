/* The external sort, with budgets small enough to need many runs. */
#include "base/external_sort.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define WORDS (NVL_SORT_MAX_RECORD / 8)

/* Everything about a record follows from its serial number, so it can be checked alone. */
static struct nvl_sort_key make(uint64_t serial, uint64_t record[WORDS])
{
    uint64_t state = serial;
    for (size_t i = 1; i < WORDS; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        record[i] = serial % 7 == 0 ? UINT64_MAX : state >> 62 ? 0 : state << 2 >> (i % 64);
    }
    record[0] = serial;
    return (struct nvl_sort_key){{state >> 62, state >> 59 << 61, (state >> 40) % 16}};
}

static void check_sort(uint64_t count, size_t budget)
{
    uint64_t record[WORDS], expected[WORDS], previous[4] = {0}, seen = 0;
    struct nvl_sorter *sorter = nvl_sorter_new(sizeof record, budget);
    for (uint64_t serial = 1; serial <= count; serial++)
        assert_int_equal(nvl_sorter_add(sorter, make(serial, record), record), 0);

    struct nvl_sort_key key;
    for (; nvl_sorter_next(sorter, &key, record) == 1; seen++) {
        struct nvl_sort_key made = make(record[0], expected);
        assert_memory_equal(&key, &made, sizeof key);
        assert_memory_equal(record, expected, sizeof record);
        /* Strictly rising by key and then serial number: sorted, stable, and no record twice. */
        uint64_t place[4] = {key.word[0], key.word[1], key.word[2], record[0]};
        size_t differs = 0;
        while (differs < 3 && place[differs] == previous[differs])
            differs++;
        assert_true(place[differs] > previous[differs]);
        for (size_t i = 0; i < 4; i++)
            previous[i] = place[i];
    }
    assert_int_equal(seen, count);
    assert_int_equal(nvl_sorter_next(sorter, &key, record), 0);
    nvl_sorter_free(sorter);
}

static void sorts_within_and_past_the_budget(void **state)
{
    (void)state;
    check_sort(0, 1 << 20);
    check_sort(1000, 1 << 20);
    check_sort(300, 1);
    check_sort(20000, 100 << 10);
}

static void reports_a_folder_that_it_cannot_use(void **state)
{
    (void)state;
    uint64_t record[WORDS];
    setenv("TMPDIR", "/dev/null", 1);
    struct nvl_sorter *sorter = nvl_sorter_new(sizeof record, 1);
    assert_int_equal(nvl_sorter_add(sorter, make(1, record), record), -ENOTDIR);
    nvl_sorter_free(sorter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorts_within_and_past_the_budget),
        cmocka_unit_test(reports_a_folder_that_it_cannot_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
