/* frame.h - a trace's events, and a report's tables, as batches. */
#ifndef NVL_EXPORT_ARROW_FRAME_H
#define NVL_EXPORT_ARROW_FRAME_H

#include "export/arrow/batch.h"
#include "report/table/table.h"

/* An argument that is to have a column, or a column whose type is to change. */
struct nvl_frame_field {
    const char *name;
    enum nvl_vector_type type;
};

struct nvl_frame_request {
    const char *kinds; /* as nvl_patterns_match() takes them; NULL for all */
    const struct nvl_frame_field *fields;
    size_t field_count;
    bool wall_clock; /* times count from the Unix epoch, where the trace knows it */
    bool links;      /* the model's ids are wanted; otherwise their columns are null */
};

/* The columns are those of the CSV export, then `rank`, the model's ids, the fields and `args`. A
 * field with the name of an id takes its place. An argument that its column cannot hold exactly
 * stays in `args`. With no trace it gives one empty batch. Returns 0, or a negative errno with
 * `error` set. */
int nvl_frame_events(struct nvtxlite_trace *trace, const struct nvl_frame_request *request,
                     struct nvl_batch *batch, struct nvtxlite_error *error);

/* Delivers the columns that programs get, and a last one, `estimated`, which lists the headings of
 * the row's estimates. Returns 0 or a negative errno. */
int nvl_frame_table(const struct nvl_table *table, struct nvl_batch *batch);

#endif
