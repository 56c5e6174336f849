#include "base/stack_text.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static struct nvl_stack_writer writer;
static struct nvl_stored_stack parsed;

static void the_form_is_as_documented(void **state)
{
    (void)state;
    nvl_stack_begin(&writer);
    nvl_stack_add_frame(&writer, nvl_stack_add_module(&writer, "5c1e", "/my app\nv2"), 0x11a3);
    nvl_stack_add_frame(&writer, -1, UINT64_MAX);
    assert_string_equal(nvl_stack_finish(&writer), "0:11a3 ?:ffffffffffffffff\n5c1e /my app?v2");
}

static void malformed_text_is_refused(void **state)
{
    (void)state;
    static const char *const bad[] = {"",          "0:1",      "1:1\nab /p", "0:\nab /p",
                                      "0:-1\na p", "0:1\nab",  "... ?:1",    "?:1  ?:2",
                                      "?",         "?:1\n /p", "?:1g",       "?:11112222333344445"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_int_equal(nvl_stack_parse(&parsed, bad[i]), -EBADMSG);
}

/* Whatever is written reads back as a prefix of itself, marked if it is not the whole. Damage is
 * refused or read, within bounds. */
static void random_stacks_read_back(void **state)
{
    (void)state;
    srand(1);
    for (int round = 0; round < 2000; round++) {
        uint64_t addresses[300] = {0};
        size_t lengths[300] = {0};
        char path[4096], damaged[NVL_STACK_TEXT_SIZE];
        int count = 1 + rand() % 300, longest = 1 + rand() % (round % 2 ? 4095 : 40), module = 0;
        nvl_stack_begin(&writer);
        for (int i = 0; i < count; i++) {
            if (!i || rand() % 8 == 0) {
                lengths[i] = 1 + (size_t)(rand() % longest);
                memset(path, 'p', lengths[i]);
                path[lengths[i]] = '\0';
                module = nvl_stack_add_module(&writer, "ab", path);
            } else {
                lengths[i] = lengths[i - 1];
            }
            addresses[i] = (uint64_t)rand() << rand() % 34;
            nvl_stack_add_frame(&writer, module, addresses[i]);
        }
        const char *text = nvl_stack_finish(&writer);
        size_t size = strlen(text);
        assert_in_range(size, 1, NVL_STACK_TEXT_SIZE - 1);
        assert_int_equal(nvl_stack_parse(&parsed, text), 0);
        assert_int_equal(parsed.truncated, parsed.count < count);
        for (int i = 0; i < parsed.count; i++) {
            assert_int_equal(parsed.frames[i].address, addresses[i]);
            assert_int_equal(strlen(parsed.frames[i].path), lengths[i]);
        }

        memcpy(damaged, text, size + 1);
        damaged[(size_t)rand() % size] = " \n:?.9"[rand() % 7];
        if (!nvl_stack_parse(&parsed, damaged))
            assert_in_range(parsed.count, 0, NVL_STACK_FRAMES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_form_is_as_documented),
        cmocka_unit_test(malformed_text_is_refused),
        cmocka_unit_test(random_stacks_read_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
