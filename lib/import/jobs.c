#include "import/jobs.h"

#include "base/error.h"

#include <inttypes.h>
#include <time.h>

/* The longest gap between the ranks of one job, where the launcher gave it no identity. Ranks
 * that never wait for each other need not overlap, and the clocks of two hosts may disagree. */
#define GAP_ON_ONE_HOST INT64_C(250000000)
#define GAP_BETWEEN_HOSTS INT64_C(60000000000)
#define NAMED_JOBS 3
#define NAMED_FILES 3 /* of each */

struct job {
    uint64_t id;
    int64_t size, begin, end;
    const char *host; /* NULL if it has several, or an unknown one */
    NVL_ARRAY(const struct nvl_survey *) files;
};

struct sorting {
    NVL_ARRAY(struct job) jobs;
    struct nvl_map ranks; /* (job, rank) to 1 */
    struct nvl_map pids;  /* (job and rank, pid) to 1 */
};

static uint64_t rank_key(size_t job, const struct nvl_surveyed_rank *rank)
{
    return (uint64_t)job << 32 ^ (uint64_t)rank->rank;
}

static bool belongs(const struct sorting *sorting, size_t number, const struct nvl_survey *file)
{
    const struct job *job = &sorting->jobs.items[number];
    if (job->size && file->size && job->size != file->size)
        return false;
    if (job->id && file->job)
        return job->id == file->job;
    /* One process may write several files, as PyTorch's profiler does for each of its cycles. */
    bool taken = false;
    for (size_t i = 0; i < file->ranks.count; i++) {
        const struct nvl_surveyed_rank *rank = &file->ranks.items[i];
        if (nvl_map_get(&sorting->pids, rank_key(number, rank), (uint64_t)rank->pid))
            return true;
        taken |= nvl_map_get(&sorting->ranks, number, (uint64_t)rank->rank) != 0;
    }
    int64_t gap = job->host == file->host ? GAP_ON_ONE_HOST : GAP_BETWEEN_HOSTS;
    return !taken && (job->end <= 0 || file->begin <= 0 || file->begin - job->end <= gap);
}

static int join(struct sorting *sorting, size_t number, const struct nvl_survey *file)
{
    struct job *job = NVL_ARRAY_AT(sorting->jobs, number);
    if (!job)
        return -ENOMEM;
    job->host = *file->host && (!job->files.count || job->host == file->host) ? file->host : NULL;
    job->id = job->id ? job->id : file->job;
    job->size = job->size ? job->size : file->size;
    job->begin = job->begin ? job->begin : file->begin;
    job->end = NVL_MAX(job->end, file->end);
    int status = NVL_ARRAY_ADD(job->files, file);
    for (size_t i = 0; i < file->ranks.count; i++) {
        const struct nvl_surveyed_rank *rank = &file->ranks.items[i];
        status |= nvl_map_put(&sorting->ranks, number, (uint64_t)rank->rank, 1);
        status |= nvl_map_put(&sorting->pids, rank_key(number, rank), (uint64_t)rank->pid, 1);
    }
    return status ? -ENOMEM : 0;
}

static int by_file(const void *left, const void *right)
{
    const struct nvl_survey *const *a = left, *const *b = right;
    return (*a > *b) - (*a < *b);
}

static int by_begin(const void *left, const void *right)
{
    const struct nvl_survey *const *a = left, *const *b = right;
    return (*a)->begin != (*b)->begin ? ((*a)->begin > (*b)->begin ? 1 : -1) : by_file(a, b);
}

static int sort_into_jobs(struct sorting *sorting, const struct nvl_survey *surveys, size_t count)
{
    NVL_ARRAY(const struct nvl_survey *) files = {0};
    int status = 0;
    /* A job of one rank is an ordinary program. */
    for (size_t i = 0; i < count && !status; i++)
        if (surveys[i].ranks.count && surveys[i].size != 1 && !surveys[i].file->repeat)
            status = NVL_ARRAY_ADD(files, &surveys[i]);
    if (files.count)
        qsort(files.items, files.count, sizeof(void *), by_begin);
    for (size_t i = 0; i < files.count && !status; i++) {
        size_t after = sorting->jobs.count;
        while (after && !belongs(sorting, after - 1, files.items[i]))
            after--;
        status = join(sorting, after ? after - 1 : sorting->jobs.count, files.items[i]);
    }
    free(files.items);
    return status;
}

static void describe(struct job *job, struct nvl_buffer *out)
{
    qsort(job->files.items, job->files.count, sizeof(void *), by_file);
    size_t named = NVL_MIN(job->files.count, NAMED_FILES);
    for (size_t i = 0; i < named; i++)
        nvl_buffer_printf(out, "%s%s", i ? ", " : "", job->files.items[i]->file->name);
    if (job->files.count > named)
        nvl_buffer_printf(out, " and %zu more", job->files.count - named);
    struct tm local;
    char when[40] = "";
    if (job->begin > 0 && localtime_r(&(time_t){job->begin / 1000000000}, &local))
        strftime(when, sizeof when, ", begun %F %T", &local);
    if (job->size)
        nvl_buffer_printf(out, " (a job of %" PRId64 "%s)", job->size, when);
    else
        nvl_buffer_printf(out, " (a job of unknown size%s)", when);
}

/* Returns 1 if two jobs have files in one batch, 0, or -ENOMEM. */
static int share_a_batch(const struct sorting *sorting, const uint64_t *batches)
{
    struct nvl_map owners = {0};
    int found = 0;
    for (size_t j = 0; j < sorting->jobs.count && !found; j++) {
        const struct job *job = &sorting->jobs.items[j];
        for (size_t i = 0; i < job->files.count && !found; i++) {
            const struct nvl_trace_file *file = job->files.items[i]->file;
            uint64_t batch = batches[file->source], owner = nvl_map_get(&owners, batch, 0);
            /* The parts of a merged file were put together on purpose. */
            uint64_t claim = file->inner ? UINT64_MAX - file->source : j + 1;
            if (batch)
                found = owner && owner != claim && owner != j + 1
                            ? 1
                            : nvl_map_put(&owners, batch, 0, claim);
        }
    }
    nvl_map_free(&owners);
    return found;
}

static int tell(struct nvtxlite_trace *trace, struct sorting *sorting, const uint64_t *batches,
                struct nvtxlite_error *error)
{
    struct nvl_buffer list = {0};
    size_t count = sorting->jobs.count;
    for (size_t i = 0; i < NVL_MIN(count, NAMED_JOBS); i++) {
        nvl_buffer_printf(&list, "%s", i ? "; " : "");
        describe(&sorting->jobs.items[count - 1 - i], &list);
    }
    nvl_buffer_printf(&list, "%s", count > NAMED_JOBS ? "; ..." : "");
    int status = list.failed ? -ENOMEM : share_a_batch(sorting, batches);
    if (status > 0)
        status = nvl_fail(error, -EINVAL,
                          "these are ranks of %zu different jobs: %.800s; name the files of one "
                          "job, remove the others, or add them all up with --mix-jobs",
                          count, (char *)list.data);
    else if (!status)
        status = nvl_trace_note(trace, "file", NVTXLITE_WARNING,
                                "ranks of %zu different jobs are added up: %s", count,
                                (char *)list.data);
    nvl_buffer_free(&list);
    return status;
}

int nvl_jobs_check(struct nvtxlite_trace *trace, const struct nvl_survey *surveys, size_t count,
                   const uint64_t *batches, struct nvtxlite_error *error)
{
    struct sorting sorting = {0};
    int status = sort_into_jobs(&sorting, surveys, count);
    if (!status && sorting.jobs.count > 1)
        status = tell(trace, &sorting, batches, error);
    for (size_t i = 0; i < sorting.jobs.count; i++)
        free(sorting.jobs.items[i].files.items);
    free(sorting.jobs.items);
    nvl_map_free(&sorting.ranks);
    nvl_map_free(&sorting.pids);
    return status;
}
