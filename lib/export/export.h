/* export.h - the formats that a trace can be written in. A new one is a file, and a line in
 * exporters.def. */
#ifndef NVL_EXPORT_EXPORT_H
#define NVL_EXPORT_EXPORT_H

#include "base/output.h"

#include <nvtxlite/reader.h>

/* Returns 0 or a negative errno. `error` is set unless the failure is output->status. The caller
 * flushes the output. */
typedef int nvl_export_function(struct nvtxlite_trace *trace, struct nvl_output *output,
                                struct nvtxlite_error *error);

#define NVL_EXPORTER(name, suffix, binary) nvl_export_function nvl_export_##name;
#include "export/exporters.def"
#undef NVL_EXPORTER

struct nvl_exporter {
    const char *name;
    const char *suffix; /* of its files, which selects it when no format is named */
    bool binary;
    nvl_export_function *write;
};

#endif
