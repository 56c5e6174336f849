/* info.h - what a trace holds, for people and for programs. */
#ifndef NVL_REPORT_INFO_H
#define NVL_REPORT_INFO_H

#include "base/buffer.h"

#include <nvtxlite/reader.h>

void nvl_info_text(struct nvl_buffer *out, struct nvtxlite_trace *trace,
                   const struct nvtxlite_totals *totals);
void nvl_info_json(struct nvl_buffer *out, struct nvtxlite_trace *trace,
                   const struct nvtxlite_totals *totals);

#endif
