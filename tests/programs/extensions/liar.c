/* Payloads that are not what they claim, each ending where an unreadable page begins: liar WHAT */
#include "common.h"

#include <sys/mman.h>

#define ROOM 65536

static char *edge;

static const void *at_edge(const void *data, size_t size)
{
    return memcpy(edge - size, data, size);
}

static uint64_t pick(const uint64_t *choices, size_t count)
{
    return choices[(size_t)random() % count];
}

/* Any flags but the two that tell us to trust a pointer. */
static void at_random(void)
{
    uint64_t types[400] = {1,  2,  5,  12, 14, 17, 18, 20, 21, 23,
                           32, 33, 42, 68, 70, 75, 77, 78, 80, 99};
    static const uint64_t numbers[] = {0, 0, 0, 0, 0, 0, 1, 1, 2, 3, 8, 40, 1 << 30};
    static const uint64_t places[] = {
        0, 0, 0, 0, 0, F(POINTER), F(OFFSET_FROM_BASE), F(OFFSET_FROM_HERE), F(HIDE)};
    size_t count = 20;
    for (int tries = 0; tries < 1000 && count < COUNT(types); tries++) {
        nvtxPayloadSchemaEntry_t entries[6];
        for (size_t i = 0; i < COUNT(entries); i++)
            entries[i] = (nvtxPayloadSchemaEntry_t){pick(places, COUNT(places)) |
                                                        (random() % 2 ? random() % 6 << 4 : 0),
                                                    pick(types, random() % 4 ? 20 : count),
                                                    "e",
                                                    NULL,
                                                    pick(numbers, COUNT(numbers)),
                                                    pick(numbers, COUNT(numbers))};
        types[count] = add_schema(1 + random() % 3, pick(numbers, COUNT(numbers)), random() % 4, 0,
                                  entries, 1 + random() % 6);
        count += types[count] != 0;
    }
    for (int i = 0; i < 20000; i++) {
        size_t size = (size_t)random() % 100;
        char *data = edge - size;
        for (size_t k = 0; k < size; k++)
            data[k] = (char)(random() % 3 ? 0 : random() % 2 ? random() % 4 : random());
        if (size >= 8 && random() % 2)
            memcpy(data, &(char *){edge - random() % 20}, 8);
        nvtxPayloadData_t two[] = {{pick(types, count), size, data},
                                   {pick(types, count), size, data}};
        mark_all("random", two, 1 + (int)(random() % 2));
    }
}

int main(int argc, char **argv)
{
    edge =
        (char *)mmap(NULL, 2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) +
        ROOM;
    mprotect(edge, ROOM, PROT_NONE);
    const char *what = argv[argc - 1];
    const int pair[] = {1000, 2};
    uint64_t two = SCHEMA(STATIC, 8, {0, T(INT), "a"}, {0, T(INT), "b"}), deep = two;
    if (!strcmp(what, "random"))
        at_random();
    else if (!strcmp(what, "short"))
        mark(what, two, at_edge(pair, 7), 7);
    else if (!strcmp(what, "length"))
        mark(what,
             SCHEMA(DYNAMIC, 0, {0, T(INT), "a"}, {F(ARRAY_LENGTH_INDEX), T(INT), "b"},
                    {0, T(INT8), "c"}),
             at_edge(pair, 8), 8);
    else if (!strcmp(what, "unterminated"))
        mark(what,
             SCHEMA(DYNAMIC, 0, {0, T(INT), "a"}, {F(ARRAY_ZERO_TERMINATED), T(CSTRING), "b"}),
             at_edge(pair, 5), 5);
    else if (!strcmp(what, "pointer"))
        mark(what, SCHEMA(STATIC, 0, {0, T(INT), "a"}, {F(POINTER), T(INT), "b"}),
             (uintptr_t[]){1000, (uintptr_t)edge}, 16);
    else if (!strcmp(what, "type"))
        mark(what, SCHEMA(STATIC, 0, {0, T(INT), "a"}, {0, 999, "b"}, {0, T(INT), "c"}), pair, 8);
    else if (!strcmp(what, "schema"))
        mark_all(
            what,
            (nvtxPayloadData_t[]){{12345, 8, edge}, {SCHEMA(STATIC, 0, {0, T(INT), "a"}), 4, pair}},
            2);
    else if (!strcmp(what, "long"))
        mark(what, T(INT), edge - ROOM, ROOM);
    else if (!strcmp(what, "deferred"))
        nvtxEventBatchSubmit(NULL, &(nvtxEventBatch_t){two, 80, edge - 80});
    for (int depth = 2; !strcmp(what, "deep") && deep; depth++) {
        mark(what, deep, pair, 8);
        deep = SCHEMA(STATIC, 8, {0, deep, "in"});
    }
    return 0;
}
