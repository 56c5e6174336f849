/* Seeded random traces go through the public writer and reader, and must come back the same. */
#include "base/hash.h"

#include <nvtxlite/reader.h>
#include <nvtxlite/writer.h>

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

enum {
    THREADS = 3,
    DOMAINS = 3,
    DEPTH = 40
};

/* Order-free digests of what was written or read. */
struct digest {
    uint64_t ranges, spans, closed, open, self;
};

static uint64_t state;

static uint64_t next(void)
{
    state += 0x9e3779b97f4a7c15;
    return nvl_hash_pair(state, state >> 7);
}

static uint64_t hash_event(const struct nvtxlite_event *event, int64_t tid, int64_t end)
{
    uint64_t hash = nvl_hash_bytes(event->name, strlen(event->name), (uint64_t)tid);
    hash = nvl_hash_bytes(event->domain, strlen(event->domain), hash ^ event->color);
    hash = nvl_hash_pair(hash ^ (uint64_t)event->start, (uint64_t)end ^ event->category);
    if (event->kind == NVTXLITE_PUSH && event->fields->range.stack)
        hash = nvl_hash_bytes(event->fields->range.stack, strlen(event->fields->range.stack), hash);
    return nvl_hash_pair(hash, event->fields->slot[0]);
}

struct pushed {
    struct nvtxlite_event event;
    union nvtxlite_fields fields;
    char name[24];
};

struct model {
    int64_t time;
    unsigned depth[DOMAINS], total;
    struct pushed stack[DOMAINS][DEPTH];
};

static void write_step(struct nvtxlite_writer *writer, uint32_t thread, struct model *model,
                       struct digest *digest)
{
    static const char *const domains[DOMAINS] = {"", "io", "net"};
    unsigned domain = next() % 8 ? 0 : next() % DOMAINS, *depth = &model->depth[domain];
    int64_t step = (int64_t)(next() >> (24 + next() % 40));
    model->time += step;
    digest->self += model->total ? (uint64_t)step : 0;
    if (next() % 16 == 0) {
        union nvtxlite_fields fields = {.gpu = {.correlation = next() >> next() % 64}};
        struct nvtxlite_event span = {.kind = NVTXLITE_KERNEL, .name = "k", .domain = ""};
        span.fields = &fields;
        span.start = (int64_t)next() >> 8;
        span.end = span.start + step;
        assert_int_equal(nvtxlite_writer_event(writer, thread, &span), 0);
        digest->spans += hash_event(&span, thread + 1, span.end);
    }
    if (*depth == DEPTH || (*depth && next() % 2)) {
        struct nvtxlite_event pop = {
            .kind = NVTXLITE_POP, .domain = domains[domain], .start = model->time};
        assert_int_equal(nvtxlite_writer_event(writer, thread, &pop), 0);
        digest->ranges +=
            hash_event(&model->stack[domain][--*depth].event, thread + 1, model->time);
        digest->closed++;
        model->total--;
        return;
    }
    struct pushed *push = &model->stack[domain][(*depth)++];
    model->total++;
    snprintf(push->name, sizeof push->name, "n%u", (unsigned)(next() % (next() % 4 ? 4 : 50000)));
    push->fields = (union nvtxlite_fields){
        .range = {.payload = next() % 4 ? 0 : next(), .stack = next() % 8 ? NULL : push->name}};
    push->event = (struct nvtxlite_event){.kind = NVTXLITE_PUSH,
                                          .name = push->name,
                                          .domain = domains[domain],
                                          .category = next() % 2,
                                          .color = next() % 2 ? 0 : 0xff00ff00,
                                          .start = model->time,
                                          .fields = &push->fields};
    assert_int_equal(nvtxlite_writer_event(writer, thread, &push->event), 0);
}

static struct nvtxlite_writer *begin(int fd)
{
    struct nvtxlite_writer *writer;
    uint32_t process, thread;
    assert_int_equal(nvtxlite_writer_new(fd, &writer), 0);
    assert_int_equal(
        nvtxlite_writer_process(writer, &(struct nvtxlite_process){.pid = 1}, &process), 0);
    for (int tid = 1; tid <= THREADS; tid++)
        assert_int_equal(nvtxlite_writer_thread(writer, process, tid, NULL, &thread), 0);
    return writer;
}

static int on_leave(void *context, struct nvtxlite_range *range)
{
    struct digest *digest = context;
    digest->self += (uint64_t)range->self;
    if (range->state == NVTXLITE_RANGE_OPEN) {
        digest->open++;
        return 0;
    }
    digest->closed++;
    digest->ranges += hash_event(&range->event, range->event.thread->tid, range->event.end);
    return 0;
}

static int on_kernel(void *context, const struct nvtxlite_event *event)
{
    ((struct digest *)context)->spans += hash_event(event, event->thread->tid, event->end);
    return 0;
}

static void random_traces_survive(void **unused)
{
    (void)unused;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        state = seed;
        int fd = memfd_create("trace", 0);
        struct nvtxlite_writer *writer = begin(fd);
        struct model *models = calloc(THREADS, sizeof *models);
        struct digest wrote = {0}, read = {0};
        for (uint32_t i = 0; i < THREADS; i++)
            models[i].time = -1000;
        for (uint64_t i = 0, thread = 0; i < (seed % 4 ? 50 * seed : 150000); i++) {
            thread = next() % 8 ? thread : next() % THREADS;
            write_step(writer, (uint32_t)thread, &models[thread], &wrote);
        }
        for (uint32_t i = 0; i < THREADS; i++) {
            struct nvtxlite_event end = {.kind = NVTXLITE_THREAD_END, .start = models[i].time};
            assert_int_equal(nvtxlite_writer_event(writer, i, &end), 0);
            wrote.open += models[i].total;
        }
        assert_int_equal(nvtxlite_writer_finish(writer), 0);

        struct nvtxlite_trace *trace = nvtxlite_trace_new();
        const struct nvtxlite_totals *totals;
        struct nvtxlite_visitor visitor = {.context = &read,
                                           .leave = on_leave,
                                           .event = on_kernel,
                                           .kinds = NVTXLITE_KIND_BIT(NVTXLITE_KERNEL)};
        assert_int_equal(nvtxlite_trace_add_fd(trace, fd, "trace", NULL), 0);
        assert_int_equal(nvtxlite_trace_scan(trace, &visitor), 0);
        assert_memory_equal(&read, &wrote, sizeof read);
        assert_int_equal(nvtxlite_trace_totals(trace, &totals), 0);
        assert_int_equal(totals->ranges, wrote.closed);
        assert_int_equal(totals->open_ranges, wrote.open);
        assert_int_equal(totals->dropped + totals->note_count, 0);
        nvtxlite_trace_free(trace);
        free(models);
        close(fd);
    }
}

static void bad_events_are_refused(void **unused)
{
    (void)unused;
    int fd = memfd_create("trace", 0);
    struct nvtxlite_writer *writer = begin(fd);
    char *huge = memset(calloc(1, NVTXLITE_MAX_TEXT + 2), 'x', NVTXLITE_MAX_TEXT + 1);
    const struct {
        struct nvtxlite_event event;
        int status;
    } cases[] = {
        {{.kind = NVTXLITE_POP, .start = 1}, -EINVAL},
        {{.kind = NVTXLITE_PUSH, .start = 10}, 0},
        {{.kind = NVTXLITE_POP, .start = 9}, -EINVAL},
        {{.kind = NVTXLITE_POP, .start = 11, .domain = "other"}, -EINVAL},
        {{.kind = NVTXLITE_KERNEL, .start = 5, .end = 4}, -EINVAL},
        {{.kind = NVTXLITE_MARK, .start = INT64_MAX}, -EINVAL},
        {{.kind = NVTXLITE_KIND_LIMIT - 1, .start = 11, .end = 11}, -EINVAL},
        {{.kind = NVTXLITE_MARK, .start = 11, .name = huge}, -E2BIG},
        {{.kind = NVTXLITE_POP, .start = 12}, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(nvtxlite_writer_event(writer, 0, &cases[i].event), cases[i].status);
    assert_int_equal(nvtxlite_writer_finish(writer), 0);

    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    const struct nvtxlite_totals *totals;
    assert_int_equal(nvtxlite_trace_add_fd(trace, fd, "trace", NULL), 0);
    assert_int_equal(nvtxlite_trace_totals(trace, &totals), 0);
    assert_int_equal(totals->ranges, 1);
    assert_int_equal(totals->end - totals->start, 2);
    nvtxlite_trace_free(trace);
    free(huge);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_traces_survive),
                                       cmocka_unit_test(bad_events_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
