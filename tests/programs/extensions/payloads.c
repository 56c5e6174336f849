/* One event for each way to describe a payload. tests/test_payloads.py says what each must give. */
#include "common.h"

#include <uchar.h>

static void numbers(void)
{
    struct {
        int8_t small;
        uint64_t large;
        int64_t least;
        float single;
        double real;
        long double wide;
        uint16_t half, brain;
        void *address;
        __int128 huge;
        unsigned char bytes[3];
        int secret;
    } all = {-5,     UINT64_MAX,     INT64_MIN,         1.5f,         0.1, 2.25L, 0xc100,
             0x4049, (void *)0xbeef, (__int128)1 << 64, {0, 0xab, 1}, 42};
    uint64_t schema =
        SCHEMA(STATIC, sizeof all, {0, T(INT8), "small"}, {0, T(UINT64), "large"},
               {0, T(LONGLONG), "least"}, {0, T(FLOAT), "single"}, {0, T(DOUBLE), "real"},
               {0, T(LONGDOUBLE), "wide"}, {0, T(FLOAT16), "half"}, {0, T(BF16), "brain"},
               {0, T(ADDRESS), "address"}, {0, T(INT128), "huge"},
               {F(ARRAY_FIXED_SIZE), T(BYTE), "bytes", NULL, 3}, {F(HIDE), T(INT), "secret"});
    mark("numbers", schema, &all, sizeof all);
    mark("size left to the schema", SCHEMA(STATIC, 0, {0, T(INT8)}), &all, SIZE_MAX);
    mark("predefined", T(DOUBLE), &all.real, sizeof all.real);
    mark("predefined array", T(INT16), (int16_t[]){1, -2, 3}, 6);
    mark("predefined string", T(CSTRING), "text", SIZE_MAX);
    mark("raw", NVTX_TYPE_PAYLOAD_SCHEMA_RAW, "\0\xff", 2);
}

static void strings(void)
{
    nvtxScopeAttr_t node = {sizeof node, "/node"}, card = {sizeof card, "card[1]"};
    card.parentScope = nvtxScopeRegister(domain, &node);
    struct {
        char fixed[8], full[4];
        const char *deep, *null;
        nvtxStringHandle_t handle;
        char16_t narrow[4];
        char32_t wide[2];
        uint64_t scope;
    } all = {"abc",
             {'f', 'u', 'l', 'l'},
             "far \"away\"\n",
             NULL,
             nvtxDomainRegisterStringA(domain, "registered"),
             u"é😀",
             U"ü",
             nvtxScopeRegister(domain, &card)};
    uint64_t schema = SCHEMA(
        STATIC, sizeof all, {0, T(CSTRING), "fixed", NULL, 8},
        {0, T(CSTRING_UTF8), "full", NULL, 4}, {F(POINTER) | F(DEEP_COPY), T(CSTRING), "deep"},
        {F(DEEP_COPY), T(CSTRING), "null"}, {0, T(NVTX_REGISTERED_STRING_HANDLE), "handle"},
        {0, T(CSTRING_UTF16), "narrow", NULL, 4}, {0, T(CSTRING_UTF32), "wide", NULL, 2},
        {0, T(SCOPE_ID), "scope"});
    mark("strings", schema, &all, sizeof all);
}

static void compounds(void)
{
    uint64_t op = add_enum(4, (nvtxPayloadEnum_t[]){{"Sum", 0}, {"None", -1}}, 2);
    uint64_t mode = add_enum(1, (nvtxPayloadEnum_t[]){{"R", 1, 1}, {"W", 2, 1}}, 2);
    struct {
        int ops[3];
        uint8_t mode;
    } chosen = {{0, -1, 7}, 11};
    mark(
        "enums",
        SCHEMA(STATIC, sizeof chosen, {F(ARRAY_FIXED_SIZE), op, "ops", NULL, 3}, {0, mode, "mode"}),
        &chosen, sizeof chosen);

    struct point {
        short x;
        double y;
    };
    struct {
        char tag;
        struct point origin, path[2];
    } shape = {1, {2, 3}, {{4, 5}, {6, 7}}};
    uint64_t point = SCHEMA(STATIC, sizeof(struct point), {0, T(SHORT), "x"}, {0, T(DOUBLE), "y"});
    mark("nested",
         SCHEMA(STATIC, sizeof shape, {0, T(CHAR), "tag"}, {0, point, "origin"},
                {F(ARRAY_FIXED_SIZE), point, "path", NULL, 2}),
         &shape, sizeof shape);

    struct {
        uint32_t which;
        union {
            int whole;
            double real;
        } value;
    } either = {1, {.real = 0.5}};
    uint64_t value =
        SCHEMA(UNION, sizeof either.value, {0, T(INT), "whole"}, {0, T(DOUBLE), "real"});
    mark("union",
         SCHEMA(STATIC, sizeof either, {0, T(UINT32), "which"}, {0, value, "value", NULL, 0}),
         &either, sizeof either);
}

static void dynamic(void)
{
    struct {
        uint32_t count;
        float values[3];
        char word[6];
        uint16_t ends[3];
        int32_t last;
    } all = {3, {1, 2.5, 3}, "hello", {8, 9, 0}, -1};
    mark("dynamic",
         SCHEMA(DYNAMIC, 0, {0, T(UINT32), "count"},
                {F(ARRAY_LENGTH_INDEX), T(FLOAT), "values", NULL, 0},
                {F(ARRAY_ZERO_TERMINATED), T(CSTRING), "word"},
                {F(ARRAY_ZERO_TERMINATED), T(UINT16), "ends"}, {0, T(INT32), "last"}),
         &all, sizeof all);

    int pool[] = {10, 20, 30, 40, 50};
    struct {
        int *cells;
        uint64_t offset;
        int tail;
    } links = {pool + 1, 16, 77};
    nvtxPayloadData_t several[] = {
        {SCHEMA(STATIC, 0, {F(POINTER) | F(ARRAY_LENGTH_PAYLOAD_INDEX), T(INT), "cells", NULL, 1},
                {F(OFFSET_FROM_BASE), T(INT), "tail"}),
         sizeof links, &links},
        {SCHEMA(STATIC, 0, {F(ARRAY_FIXED_SIZE), T(UINT8), "shape", NULL, 2}), 2,
         (uint8_t[]){2, 2}},
        {NVTX_TYPE_PAYLOAD_SCHEMA_REFERENCED, sizeof pool, pool},
    };
    mark_all("several", several, COUNT(several));
}

static int calls(void)
{
    struct {
        char message[16];
        uint32_t color, category, size;
    } event = {"by message", 0xff102030, 3, 1};
    uint64_t id = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 7;
    nvtxPayloadSchemaEntry_t entries[] = {{F(EVENT_MESSAGE), T(CSTRING), "message", NULL, 16},
                                          {0, T(COLOR_ARGB), "tint"},
                                          {0, T(CATEGORY), "group"},
                                          {0, T(UINT32), "size"}};
    if (add_schema(NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, sizeof event, 0, id, entries, 4) != id)
        return 1;
    nvtxPayloadData_t data = {id, sizeof event, &event};
    nvtxPayloadData_t result = {SCHEMA(STATIC, 0, {0, T(INT), "size"}), sizeof(int), &(int){-9}};
    nvtxEventAttributes_t outer = with("outer", &result, 1);
    int levels = nvtxDomainRangePushEx(domain, &outer);
    levels += 10 * nvtxRangePushPayload(domain, &data, 1);
    levels += 100 * nvtxRangePopPayload(domain, &result, 1);
    nvtxDomainRangePop(domain);

    nvtxPayloadData_t named[] = {{T(CSTRING), SIZE_MAX, "started"}, {T(UINT8), 1, "\0"}};
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, named, 2), &result, 1);
    nvtxMarkPayload(domain, (nvtxPayloadData_t[]){{T(CSTRING), 6, "marked and more"}}, 1);
    return levels != 110 ? 2 : nvtxDomainIsEnabled(domain) ? 0 : 3;
}

int main(void)
{
    domain = nvtxDomainCreateA("app");
    numbers();
    strings();
    compounds();
    dynamic();
    return calls();
}
