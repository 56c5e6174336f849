/* ledger.h - folding chunks into statistics, so that the events themselves can go.
 *
 * The result is a few ordinary chunks: an EARLIER event for each path of ranges, and whatever later
 * chunks still depend on (carry.h). Folding takes them in like any other, so it can be repeated.
 */
#ifndef NVL_LEDGER_H
#define NVL_LEDGER_H

#include "drain/chunks.h"

#include <nvtxlite/event.h>

#include <stdatomic.h>

struct nvl_shelf {
    int fd;
    const struct nvl_chunk *chunks;
    size_t count;
};

struct nvl_fold {
    struct nvl_shelf parts[2]; /* in order */
    struct nvl_shelf ahead;    /* later chunks, for GPU work that was delivered late */
    const _Atomic bool *cancelled;
    /* Or 0. With it, the ledger has no statistics, losses or pushes: only what events from that
     * time on need in order to be read. */
    int64_t afresh;
};

/* Appends the ledger's chunks to `out`. Returns 0 or a negative errno. */
int nvl_ledger_fold(const struct nvl_fold *fold, struct nvl_buffer *out);

/* A ledger as a file, which is what a scan reads. Put it away even after a failure. */
struct nvl_ledger_file {
    struct nvl_chunks chunks;
    struct nvl_shelf shelf;
};

int nvl_ledger_spread(struct nvl_ledger_file *spread, const struct nvl_buffer *ledger);
void nvl_ledger_put_away(struct nvl_ledger_file *spread);

#endif
