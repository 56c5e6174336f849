/* gpu.h - a trace's GPU work in memory, with the devices that ran it and the calls that launched
 * it. Work is that which the filter covers. Calls are all those that no other call encloses. */
#ifndef NVL_REPORT_GPU_GPU_H
#define NVL_REPORT_GPU_GPU_H

#include "report/gpu/gpu_series.h"
#include "report/table/table.h"

/* Plain or mangled. The name is taken whole, since a short or folded one may have lost this. */
#define NVL_COMMUNICATION_KERNELS                                                                  \
    "nccl*,rccl*,mscclKernel*,void nccl*,void rccl*,_Z?nccl*,_Z??nccl*,_Z??rccl*,_Z??msccl*"

struct nvl_call {
    int64_t start, end, tid;
    const struct nvtxlite_process *process;
    const char *name;
    uint64_t correlation;
    uint32_t launched; /* operations */
};

/* What operations have in common, stored once for all that do. */
struct nvl_shape {
    uint64_t grid[3], block[3];
    uint64_t registers, static_shared, dynamic_shared;
    uint64_t context, stream;
    uint64_t copy_kind, source_kind, target_kind;
};

enum nvl_role {
    NVL_COMPUTE,
    NVL_COPY,          /* copies and memsets */
    NVL_COMMUNICATION, /* NCCL's and RCCL's kernels */
    NVL_ROLES,
};

struct nvl_operation {
    int64_t start, end;
    uint64_t correlation, bytes;
    const struct nvtxlite_process *process;
    const struct nvl_call *call; /* NULL if it was not recorded */
    const struct nvl_shape *shape;
    const char *name, *full_name; /* as shown, and as stored */
    uint32_t device;              /* in the array */
    uint32_t metrics;             /* likewise, plus 1 */
    uint8_t kind, role;
};

/* Processes share a device only where the trace gives its UUID. */
struct nvl_device {
    const struct nvtxlite_process *process; /* the first to use it */
    bool shared;
    uint64_t id;
    const char *model;                      /* NULL if the trace does not describe it */
    union nvtxlite_fields about;            /* `device`; zero likewise */
    const struct nvl_operation *operations; /* by start */
    size_t operation_count;
};

struct nvl_metrics {
    uint64_t measured, values[NVTXLITE_METRIC_COUNT];
};

struct nvl_gpu {
    struct nvl_filter *filter;
    NVL_ARRAY(struct nvl_operation) operations; /* by device and start */
    NVL_ARRAY(struct nvl_call) calls;           /* by process, thread and start */
    NVL_ARRAY(struct nvl_device) devices;       /* some may have no operations */
    NVL_ARRAY(struct nvl_metrics) metrics;
    struct nvl_gpu_series samples; /* if loaded beforehand, work gets its metrics from them */

    struct nvl_dict shapes, uuids;
    struct nvl_map device_numbers;
    NVL_ARRAY(uint8_t) roles; /* by label, plus 1 */
    uint64_t untimed;
    bool at_all_times;
};

/* Fills a zeroed struct with work of the given kinds, and notes on the report what it left out. It
 * must be freed even on failure. Returns 0 or a negative errno. */
int nvl_gpu_load(struct nvl_gpu *gpu, struct nvl_report_context *report, uint64_t kinds);

/* The same for all kinds and at all times: a gap in the window may end outside it. */
int nvl_gpu_load_all(struct nvl_gpu *gpu, struct nvl_report_context *report);
void nvl_gpu_free(struct nvl_gpu *gpu);

/* Whether an operation passes the filters on name and duration. */
bool nvl_gpu_keeps(const struct nvl_gpu *gpu, const struct nvl_operation *operation);

/* Sets two cells: its process, unless it has several, and its number. */
void nvl_device_cells(const struct nvl_device *device, struct nvl_cell *cells);

/* The kind of memory at the host's end of a copy; NVTXLITE_MEMORY_DEVICE if it has no such end. */
uint64_t nvl_host_memory(uint64_t copy_kind, uint64_t source_kind, uint64_t target_kind);

static inline int64_t nvl_operation_time(const struct nvl_operation *operation)
{
    return operation->end - operation->start;
}

static inline bool nvl_same_thread(const struct nvl_call *a, const struct nvl_call *b)
{
    return a->process == b->process && a->tid == b->tid;
}

#endif
