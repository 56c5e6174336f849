/* lens.h - a trace as a query sees it. The only place where reports filter and rename events.
 *
 * Devices and the time window narrow what is looked at. Names and durations choose among the
 * things that a table lists, so a report that joins ranges to GPU work applies them to one side.
 */
#ifndef NVL_LENS_H
#define NVL_LENS_H

#include "analysis/query.h"
#include "base/dict.h"
#include "base/map.h"
#include "trace/scan.h"

#define NVL_GPU_WORK                                                                               \
    (NVTXLITE_KIND_BIT(NVTXLITE_KERNEL) | NVTXLITE_KIND_BIT(NVTXLITE_MEMCPY) |                     \
     NVTXLITE_KIND_BIT(NVTXLITE_MEMSET) | NVTXLITE_KIND_BIT(NVTXLITE_GRAPH))

#define NVL_WINDOW_FILTERS (1U << NVL_QUERY_from | 1U << NVL_QUERY_to)

/* For a report that is made in several places; see sharing.h. At most one is set. */
struct nvl_sharing {
    struct nvl_partial *into;       /* gets what the scan finds, and nothing is printed */
    const struct nvl_partial *from; /* stands in for the scan */
};

struct nvl_lens {
    struct nvtxlite_trace *trace;
    struct nvl_query query;
    int64_t from, to; /* the window, on the trace's axis */
    /* Bits by enum nvl_query_option: the filters given, and those that anything has met. */
    unsigned filters, applied;
    struct nvl_sharing sharing;

    NVL_ARRAY(uint32_t) folded; /* by label, the folded one plus 1 */
    struct nvl_dict operations; /* names of GPU work, tagged with its kind */
    struct nvl_map sources;     /* what such a name was made from, to its number plus 1 */
};

/* `query` may be NULL. Returns 0 or a negative errno; free the lens either way. */
int nvl_lens_open(struct nvl_lens *lens, struct nvtxlite_trace *trace,
                  const struct nvl_query *query);
void nvl_lens_free(struct nvl_lens *lens);

/* As nvl_trace_scan_leaves(), with names folded and only what the filters keep. A visitor that has
 * `enter` gets every range, and asks nvl_lens_keeps() in `leave`. */
int nvl_lens_scan(struct nvl_lens *lens, const struct nvtxlite_visitor *visitor,
                  nvl_leaves_callback *leaves);

/* An `enter` that does nothing, for a visitor that only wants every range. */
int nvl_lens_every_range(void *context, struct nvtxlite_range *range);

bool nvl_lens_filter(struct nvl_lens *lens, const struct nvtxlite_event *event, const char *name);

/* Whether a range, or an event other than GPU work, passes every filter. */
static inline bool nvl_lens_keeps(struct nvl_lens *lens, const struct nvtxlite_event *event)
{
    return NVL_LIKELY(!lens->filters) || nvl_lens_filter(lens, event, event->name);
}

/* The parts of that. The first is the window, devices, domains and categories. */
bool nvl_lens_covers(struct nvl_lens *lens, const struct nvtxlite_event *event);
bool nvl_lens_keeps_name(struct nvl_lens *lens, const char *name);
bool nvl_lens_keeps_duration(struct nvl_lens *lens, int64_t duration);
bool nvl_lens_keeps_device(struct nvl_lens *lens, uint64_t device);

/* Sets *origin to the time of the trace's first event, from which a query's times count. Returns
 * 0 or a negative errno. */
int nvl_lens_origin(struct nvl_lens *lens, int64_t *origin);

/* The number of the name under which GPU work is shown, or -ENOMEM. */
int64_t nvl_lens_operation(struct nvl_lens *lens, const struct nvtxlite_event *work);

static inline const char *nvl_lens_operation_name(const struct nvl_lens *lens, size_t number)
{
    return nvl_dict_text(&lens->operations, number);
}

/* The label with its numbers folded, whatever the query says; or -ENOMEM. */
int64_t nvl_lens_fold(struct nvl_lens *lens, uint32_t label);

#endif
