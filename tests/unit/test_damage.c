/* A trace that is cut at any byte, or has any byte changed, gives exactly what its intact chunks
 * hold, and says that the rest is missing. */
#include "base/hash.h"
#include "base/io.h"
#include "trace/encoder.h"

#include <nvtxlite/reader.h>

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    CHUNKS = 4,
    ALL = (1 << CHUNKS) - 1,
    HEADER = sizeof(struct nvl_file_header),
};

/* Each chunk has a mark and a range, and ends a bridge that began in the chunk before. */
enum item {
    MARK,
    RANGE,
    BRIDGE,
    ITEMS
};

static const char *const names[ITEMS] = {"mark", "range", "bridge"};
static const int64_t starts[ITEMS] = {20, 30, -50}, ends[ITEMS] = {20, 40, 10};

static uint8_t whole[4096];
static size_t bounds[CHUNKS + 1] = {HEADER};
static int fd;

static int64_t base(uint64_t chunk)
{
    return 100 * ((int64_t)chunk + 1);
}

static void add(struct nvl_encoder *encoder, uint8_t kind, enum item item, uint64_t chunk)
{
    union nvtxlite_fields fields = {.range.payload = chunk * ITEMS + item};
    struct nvtxlite_event event = {.kind = kind, .name = names[item], .fields = &fields};
    int64_t time = base(chunk) + (kind == NVTXLITE_POP ? ends : starts)[item];
    assert_int_equal(nvl_encoder_event(encoder, &event, NVL_IDENTITY_LINE.ticks + time), 0);
}

static int make_trace(void **unused)
{
    (void)unused;
    static struct nvl_encoder encoder;
    struct nvtxlite_process process = {.id = 1, .pid = 1, .name = "app"};
    struct nvl_lane lane = {.process = &process, .serial = 1, .tid = 1};
    struct nvl_buffer packed = {0};
    encoder.line = NVL_IDENTITY_LINE;
    fd = memfd_create("trace", 0);
    for (unsigned chunk = 0; chunk < CHUNKS; chunk++) {
        nvl_encoder_select(&encoder, &lane);
        if (!chunk)
            add(&encoder, NVTXLITE_PUSH, BRIDGE, 0);
        add(&encoder, NVTXLITE_POP, BRIDGE, chunk);
        add(&encoder, NVTXLITE_MARK, MARK, chunk);
        add(&encoder, NVTXLITE_PUSH, RANGE, chunk);
        add(&encoder, NVTXLITE_POP, RANGE, chunk);
        if (chunk + 1 < CHUNKS)
            add(&encoder, NVTXLITE_PUSH, BRIDGE, chunk + 1);
        assert_int_equal(nvl_encoder_pack(&encoder, &packed), 0);
        assert_int_equal(nvl_write_at(fd, packed.data, packed.size, bounds[chunk]), 0);
        bounds[chunk + 1] = bounds[chunk] + packed.size;
        nvl_encoder_next(&encoder, true);
    }
    nvl_encoder_release(&encoder, &lane);
    nvl_encoder_free(&encoder);
    nvl_buffer_free(&packed);
    struct nvl_file_header header = {.flags = NVL_FILE_COMPLETE, .length = bounds[CHUNKS]};
    assert_int_equal(nvl_file_header_write(fd, &header), 0);
    assert_int_equal(nvl_read_at(fd, whole, sizeof whole, 0), bounds[CHUNKS]);
    return 0;
}

static int see_event(void *context, const struct nvtxlite_event *event)
{
    unsigned *seen = context;
    uint64_t chunk = event->fields->range.payload / ITEMS;
    uint64_t item = event->fields->range.payload % ITEMS;
    assert_in_range(chunk, 0, CHUNKS - 1);
    assert_string_equal(event->name, names[item]);
    assert_int_equal(event->start, base(chunk) + starts[item]);
    assert_int_equal(event->end, base(chunk) + ends[item]);
    assert_false(seen[item] >> chunk & 1);
    seen[item] |= 1u << chunk;
    return 0;
}

static int see_range(void *context, struct nvtxlite_range *range)
{
    return range->state == NVTXLITE_RANGE_CLOSED ? see_event(context, &range->event) : 0;
}

struct outcome {
    int status;
    unsigned chunks; /* a bit for each whose events were given */
    char note[1024]; /* "" if nothing is said to be missing */
};

static struct outcome read_back(const uint8_t *data, size_t size)
{
    assert_int_equal(ftruncate(fd, (off_t)size), 0);
    assert_int_equal(nvl_write_at(fd, data, size, 0), 0);
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    struct outcome outcome = {nvtxlite_trace_add_fd(trace, fd, "t", NULL)};
    unsigned seen[ITEMS] = {0};
    struct nvtxlite_visitor visitor = {seen, NULL, see_range, see_event, NVTXLITE_ALL_KINDS};
    const struct nvtxlite_totals *totals;
    assert_int_equal(nvtxlite_trace_scan(trace, &visitor), 0);
    assert_int_equal(nvtxlite_trace_totals(trace, &totals), 0);
    assert_int_equal(seen[RANGE], seen[MARK]);
    assert_int_equal(seen[BRIDGE], seen[MARK]);
    assert_int_equal(totals->note_count, totals->dropped_unknown);
    outcome.chunks = seen[MARK];
    if (totals->note_count)
        snprintf(outcome.note, sizeof outcome.note, "%s", totals->notes[0].text);
    nvtxlite_trace_free(trace);
    return outcome;
}

/* CHUNKS for the end of the file, and 0 for its header. */
static unsigned chunk_at(size_t offset)
{
    unsigned chunk = 0;
    while (chunk < CHUNKS && bounds[chunk + 1] <= offset)
        chunk++;
    return chunk;
}

static void cut_at_any_byte(void **unused)
{
    (void)unused;
    for (size_t size = 0; size <= bounds[CHUNKS]; size++) {
        struct outcome outcome = read_back(whole, size);
        unsigned intact = chunk_at(size);
        char said[100];
        snprintf(said, sizeof said, "cut short: the events in its last %zu of %zu bytes",
                 bounds[CHUNKS] - bounds[intact], bounds[CHUNKS]);
        assert_int_equal(outcome.status, size < strlen(NVL_FILE_MAGIC) ? -ENOEXEC : 0);
        assert_int_equal(outcome.chunks, (1u << intact) - 1);
        if (intact == CHUNKS)
            assert_string_equal(outcome.note, "");
        else if (!outcome.status)
            assert_non_null(strstr(outcome.note, size < HEADER ? "header of t is damaged" : said));
    }
}

static void check_change(size_t offset, uint8_t mask)
{
    uint8_t changed[sizeof whole];
    memcpy(changed, whole, sizeof whole);
    changed[offset] ^= mask;
    struct outcome outcome = read_back(changed, bounds[CHUNKS]);
    unsigned chunk = chunk_at(offset);
    char said[100];
    snprintf(said, sizeof said, "damaged in 1 place: the events in %zu of its %zu bytes",
             bounds[chunk + 1] - bounds[chunk], bounds[CHUNKS]);
    assert_int_equal(outcome.status, 0);
    if (offset < HEADER) {
        assert_int_equal(outcome.chunks, ALL);
        assert_non_null(strstr(outcome.note, "header of t is damaged"));
    } else if (outcome.chunks == ALL) { /* a zstd frame has bits that mean nothing */
        assert_true(offset >= bounds[chunk] + sizeof(struct nvl_chunk_header));
        assert_string_equal(outcome.note, "");
    } else {
        assert_int_equal(outcome.chunks, ALL & ~(1u << chunk));
        assert_non_null(strstr(outcome.note, said));
    }
}

static void any_byte_changed(void **unused)
{
    (void)unused;
    for (size_t offset = 0; offset < bounds[CHUNKS]; offset++) {
        for (unsigned bit = 0; bit < 8; bit++)
            check_change(offset, (uint8_t)(1u << bit));
        check_change(offset, (uint8_t)(nvl_hash_pair(offset, 1) % 255 + 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cut_at_any_byte),
                                       cmocka_unit_test(any_byte_changed)};
    return cmocka_run_group_tests(tests, make_trace, NULL);
}
