/* rollup.h - folding chunks into statistics, so that the events themselves can go.
 *
 * The result, a rollup, is a few ordinary chunks: an EARLIER event for each path of ranges, and
 * whatever later chunks still depend on (retained_state.h). Folding takes them in like any other,
 * so it can be repeated.
 */
#ifndef NVL_DRAIN_FLIGHT_ROLLUP_H
#define NVL_DRAIN_FLIGHT_ROLLUP_H

#include "trace/chunk_index.h"
#include "trace/scan.h"

#include <stdatomic.h>

/* Consecutive chunks of one file. */
struct nvl_chunk_run {
    int fd;
    const struct nvl_chunk *chunks;
    size_t count;
};

/* Gives the scan, in order, the chunks that have any of `kinds`. A NULL scan gives -ENOMEM, and
 * `cancelled` may be NULL. */
int nvl_chunk_runs_feed(struct nvl_feed *scan, const struct nvl_chunk_run *runs, size_t count,
                        uint64_t kinds, const _Atomic bool *cancelled);

struct nvl_fold {
    struct nvl_chunk_run parts[2]; /* in order */
    struct nvl_chunk_run ahead;    /* later chunks, for GPU work that was delivered late */
    const _Atomic bool *cancelled;
};

/* Appends the rollup's chunks to `out`. Returns 0 or a negative errno. */
int nvl_rollup_fold(const struct nvl_fold *fold, struct nvl_buffer *out);

/* A rollup in a file in memory, so that a scan can read it. Close it even if opening failed. */
struct nvl_rollup_file {
    struct nvl_chunks chunks;
    struct nvl_chunk_run run;
};

int nvl_rollup_open(struct nvl_rollup_file *opened, const struct nvl_buffer *rollup);
void nvl_rollup_close(struct nvl_rollup_file *opened);

#endif
