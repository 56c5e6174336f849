/* shared_scan.h - one scan of a trace for several visitors. A zeroed one has none. */
#ifndef NVL_TRACE_SHARED_SCAN_H
#define NVL_TRACE_SHARED_SCAN_H

#include "base/buffer.h"

#include <nvtxlite/reader.h>

/* They all get the same ranges, so only one of them may use a range's `user`. */
struct nvl_shared_scan {
    NVL_ARRAY(struct nvtxlite_visitor) events, ranges;
    bool failed; /* a visitor could not be added */
};

void nvl_shared_scan_add(struct nvl_shared_scan *scan, struct nvtxlite_visitor visitor);

/* Scans, if it has visitors, and frees it. Returns as nvtxlite_trace_scan() does. */
int nvl_shared_scan_run(struct nvl_shared_scan *scan, struct nvtxlite_trace *trace);

/* Leaves it with no visitors. */
void nvl_shared_scan_free(struct nvl_shared_scan *scan);

/* Whether any chunk says that it holds one of those kinds. It reads nothing. */
bool nvl_trace_may_hold(const struct nvtxlite_trace *trace, uint64_t kinds);

#endif
