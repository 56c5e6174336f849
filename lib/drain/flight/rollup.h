/* rollup.h - folding chunks into statistics, so that the events themselves can go.
 *
 * The result is a few ordinary chunks: an EARLIER event for each path of ranges, and whatever later
 * chunks still depend on (retained_state.h). Folding takes them in like any other, so it can be
 * repeated.
 */
#ifndef NVL_DRAIN_FLIGHT_ROLLUP_H
#define NVL_DRAIN_FLIGHT_ROLLUP_H

#include "trace/chunk_index.h"
#include "trace/scan.h"

#include <stdatomic.h>

struct nvl_shelf {
    int fd;
    const struct nvl_chunk *chunks;
    size_t count;
};

/* Gives the scan, in order, the chunks that have any of `kinds`. A NULL scan gives -ENOMEM, and
 * `cancelled` may be NULL. */
int nvl_shelves_feed(struct nvl_feed *scan, const struct nvl_shelf *shelves, size_t count,
                     uint64_t kinds, const _Atomic bool *cancelled);

struct nvl_fold {
    struct nvl_shelf parts[2]; /* in order */
    struct nvl_shelf ahead;    /* later chunks, for GPU work that was delivered late */
    const _Atomic bool *cancelled;
};

/* Appends the ledger's chunks to `out`. Returns 0 or a negative errno. */
int nvl_rollup_fold(const struct nvl_fold *fold, struct nvl_buffer *out);

/* A ledger as a file, which is what a scan reads. Put it away even after a failure. */
struct nvl_rollup_file {
    struct nvl_chunks chunks;
    struct nvl_shelf shelf;
};

int nvl_rollup_spread(struct nvl_rollup_file *spread, const struct nvl_buffer *ledger);
void nvl_rollup_put_away(struct nvl_rollup_file *spread);

#endif
