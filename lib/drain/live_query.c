#include "drain/live_query.h"

#include "base/futex.h"
#include "base/io.h"
#include "drain/flight/rollup.h"
#include "stats/distribution.h"
#include "trace/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* Chunks this recent are folded again for each answer, since their GPU work may be yet to come. */
#define UNSETTLED_TIME (2 * NVL_SECOND)
#define UNSETTLED_CHUNKS 64

/* The rollup of all that lies before `folded` in the file with that shift. */
static struct memory {
    _Atomic pid_t user;
    bool busy;
    uint64_t shift, folded;
    struct nvl_buffer rollup;
} memory;

static int fold_into(struct nvl_buffer *out, struct nvl_chunk_run part, struct nvl_chunk_run ahead)
{
    struct nvl_rollup_file before;
    int status = nvl_rollup_open(&before, &memory.rollup);
    if (!status && (part.count || before.run.count))
        status = nvl_rollup_fold(&(struct nvl_fold){{before.run, part}, ahead}, out);
    nvl_rollup_close(&before);
    return status;
}

struct question {
    const char *domain, *name;
    struct nvtxlite_range_totals *totals;
    NVL_ARRAY(bool) inside; /* by path: it is the range, or lies in it */
};

static int add_path(void *context, const struct nvtxlite_event *event)
{
    struct question *question = context;
    const union nvtxlite_fields *fields = event->fields;
    uint64_t path = fields->earlier.path, kind = fields->earlier.kind;
    if (!path || (kind != NVTXLITE_PUSH && kind != NVTXLITE_START))
        return 0;
    bool *inside = NVL_ARRAY_AT(question->inside, path);
    if (!inside)
        return -ENOMEM;
    bool within = question->inside.items[fields->earlier.parent];
    bool matches = !strcmp(event->name, question->name) &&
                   (!question->domain || !strcmp(event->domain, question->domain));
    *inside = within || matches;
    if (!matches)
        return 0;
    struct nvl_distribution times = {0};
    int status = nvl_distribution_merge(&times, fields->earlier.times, &(int64_t){0});
    question->totals->count += nvl_distribution_moments(&times).count;
    question->totals->time += nvl_distribution_moments(&times).sum;
    question->totals->gpu_time += within ? 0 : fields->earlier.gpu;
    nvl_distribution_free(&times);
    return status;
}

static int look_up(const struct nvl_buffer *rollup, struct question *question)
{
    struct nvl_rollup_file opened;
    struct nvtxlite_visitor visitor = {question, .event = add_path,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_EARLIER)};
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    struct nvl_feed *feed = trace ? nvl_feed_new(trace, &visitor, NULL) : NULL;
    int status = nvl_rollup_open(&opened, rollup);
    for (size_t i = 0; i < opened.run.count && !status; i++)
        status = feed ? nvl_feed_chunk(feed, opened.run.fd, opened.run.chunks[i].offset) : -ENOMEM;
    nvl_rollup_close(&opened);
    nvl_feed_free(feed);
    nvtxlite_trace_free(trace);
    free(question->inside.items);
    return status;
}

static int answer_from(int fd, bool gpu, struct question *question)
{
    uint64_t shift = nvl_origin_read(fd).shift;
    if (shift != memory.shift) { /* the file was rotated, and begins with a rollup of its own */
        memory.shift = shift;
        memory.folded = memory.rollup.size = 0;
    }
    struct nvl_chunks chunks = {.end = memory.folded};
    int status = nvl_chunks_extend(&chunks, fd, (uint64_t)lseek(fd, 0, SEEK_END));
    const struct nvl_chunk *all = chunks.all.items;
    size_t count = chunks.all.count, settled = count;
    while (gpu && settled && count - settled < UNSETTLED_CHUNKS &&
           all[settled - 1].last > nvl_clock_now() - UNSETTLED_TIME)
        settled--;
    struct nvl_chunk_run recent = {fd, count ? all + settled : NULL, count - settled};
    struct nvl_buffer rollup = {0};
    if (!status && settled &&
        !(status = fold_into(&rollup, (struct nvl_chunk_run){fd, all, settled}, recent))) {
        nvl_buffer_free(&memory.rollup);
        memory.rollup = rollup;
        memory.folded = all[settled - 1].end;
        rollup = (struct nvl_buffer){0};
    }
    if (!status && recent.count)
        status = fold_into(&rollup, recent, (struct nvl_chunk_run){0});
    if (!status)
        status = look_up(recent.count ? &rollup : &memory.rollup, question);
    nvl_buffer_free(&rollup);
    free(chunks.all.items);
    return status;
}

/* A lock that names its holder, since the child of a fork may find it taken. */
static void take_memory(void)
{
    pid_t self = getpid();
    while (atomic_exchange(&memory.user, self) == self)
        usleep(100);
    if (memory.busy)
        memory = (struct memory){self};
    memory.busy = true;
}

static void release_memory(void)
{
    memory.busy = false;
    memory.user = 0;
}

void nvl_live_query_since(const struct nvl_subtrace *subtrace)
{
    take_memory();
    memory.shift = subtrace->shift;
    memory.folded = subtrace->from;
    nvl_buffer_clear(&memory.rollup);
    if (subtrace->lead.size)
        nvl_buffer_append(&memory.rollup, subtrace->lead.data, subtrace->lead.size);
    release_memory();
}

int nvl_live_query(const struct nvl_arena *arena, const char *domain, const char *name, bool gpu,
                   struct nvtxlite_range_totals *totals)
{
    take_memory();
    *totals = (struct nvtxlite_range_totals){0};
    int fd = nvl_open(arena->header->path, O_RDONLY | O_NONBLOCK, 0);
    int status = fd < 0 ? fd : answer_from(fd, gpu, &(struct question){domain, name, totals});
    if (fd >= 0)
        close(fd);
    release_memory();
    return status;
}
