/* folded.h - CPU samples added up by stack, for the folded export and the viewer. */
#ifndef NVL_EXPORT_EXPORTERS_FOLDED_H
#define NVL_EXPORT_EXPORTERS_FOLDED_H

#include "model/filter_options.h"

#include <nvtxlite/reader.h>

/* `stack` is names joined by semicolons, outermost first. A nonzero result ends the folding. */
typedef int nvl_stack_taker(void *context, const char *stack, int64_t time);

/* Gives each stack, or the query's `top` heaviest. `query` may be NULL. Returns the taker's result,
 * or a negative errno with `error` set: -ENODATA if there are no samples. */
int nvl_fold_samples(struct nvtxlite_trace *trace, const struct nvl_query *query,
                     nvl_stack_taker *take, void *context, struct nvtxlite_error *error);

#endif
