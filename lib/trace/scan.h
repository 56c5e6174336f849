/* scan.h - quicker ways to read a trace than the public reader's, for the reports. */
#ifndef NVL_SCAN_H
#define NVL_SCAN_H

#include "stream/leaves.h"

/* As nvtxlite_trace_scan(), but `leaves` may be given ranges in place of enter and leave. Most
 * ranges of a large trace are leaves, and taking them in bulk more than halves the time. */
int nvl_trace_scan_leaves(struct nvtxlite_trace *trace, const struct nvtxlite_visitor *visitor,
                          nvl_leaves_callback *leaves);

/* Sets the notes of the totals, and nothing else of them. For a trace that the recorder has just
 * written: it seldom reads every chunk, and trusts that the rest are intact and well paired. */
int nvl_trace_notes(struct nvtxlite_trace *trace, const struct nvtxlite_totals **totals);

#endif
