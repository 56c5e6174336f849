/* export.h - the formats that a trace can be written in. A new one is a file, and a line in the
 * table in export.c. */
#ifndef NVL_EXPORT_H
#define NVL_EXPORT_H

#include "convert/output.h"

#include <nvtxlite/reader.h>

struct nvl_exporter {
    const char *name;
    const char *suffix; /* of its files, which selects it when no format is named */
    bool binary;
    /* Returns 0 or a negative errno. `error` is set unless the failure is output->status. The
     * caller flushes the output. */
    int (*write)(struct nvtxlite_trace *trace, struct nvl_output *output,
                 struct nvtxlite_error *error);
};

/* Ends with NULL. */
extern const struct nvl_exporter *const nvl_exporters[];

extern const struct nvl_exporter nvl_perfetto_exporter, nvl_chrome_exporter, nvl_sqlite_exporter,
    nvl_csv_exporter, nvl_json_exporter, nvl_folded_exporter;
extern const struct nvl_exporter nvl_html_exporter; /* in lib/view */

#endif
