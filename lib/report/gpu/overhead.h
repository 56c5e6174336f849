/* overhead.h - telling why launches were slow, where CUDA gave the reason. */
#ifndef NVL_REPORT_GPU_OVERHEAD_H
#define NVL_REPORT_GPU_OVERHEAD_H

#include "report/table/table.h"

/* Notes how long launches in the report's window waited for room in a GPU's command buffer, if any
 * did. Returns 0 or a negative errno. */
int nvl_note_full_command_buffers(struct nvl_report_context *report);

#endif
