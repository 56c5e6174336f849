/* dependency.h - each synchronisation of a stream or of the host, and the GPU work that it awaited.
 *
 * A stream runs its work in the order of launch, which is the order of correlation ids. So a wait
 * for a CUDA event awaits what was launched into the event's stream before the event was recorded.
 */
#ifndef NVL_MODEL_DEPENDENCY_H
#define NVL_MODEL_DEPENDENCY_H

#include "model/gpu_op.h"

/* CUpti_ActivitySynchronizationType, as nvl_sync_name() takes it. */
enum nvl_dependency_kind {
    NVL_UNKNOWN_SYNC,
    NVL_EVENT_SYNC,
    NVL_STREAM_WAIT_EVENT,
    NVL_STREAM_SYNC,
    NVL_CONTEXT_SYNC,
};

/* Ids of CUDA's are NVTXLITE_UNKNOWN, and ids of rows 0, where there is none or it is not known. */
struct nvl_dependency {
    int64_t start, end;
    uint64_t correlation, device, stream, event, sync_id; /* as in its event's fields */
    uint64_t awaited_stream;
    uint32_t process; /* its index */
    uint32_t kind;    /* enum nvl_dependency_kind */
    uint32_t call, record_call;
    uint32_t awaited_op; /* the last to end, of the work that it awaited */
    uint32_t blocked_op; /* the first that was launched into the waiting stream after it */
};

struct nvl_dependencies {
    NVL_ROWS(struct nvl_dependency) all; /* by process and start */
};

/* For model.c, once operations are joined to their launches. Returns 0 or a negative errno. */
int nvl_dependencies_load(struct nvl_dependencies *dependencies, const struct nvl_gpu_ops *gpu,
                          const struct nvl_api_calls *calls);

#endif
