/* gpu.h - what the reports on GPU work share. */
#ifndef NVL_REPORT_GPU_GPU_H
#define NVL_REPORT_GPU_GPU_H

#include "report/table/table.h"

/* Notes how much work of those kinds the model left out for having no time. */
void nvl_note_untimed_work(struct nvl_report_context *report, uint64_t kinds);

/* Sets two cells: its process, unless it has several, and its number. */
void nvl_device_cells(const struct nvl_gpu_device *device, struct nvl_cell *cells);

/* The kind of memory at the host's end of a copy; NVTXLITE_MEMORY_DEVICE if it has no such end. */
uint64_t nvl_host_memory(const union nvtxlite_fields *copy);

#endif
