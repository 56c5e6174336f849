/* exported.h - recognising our own exports, and the traces that they were made from. */
#ifndef NVL_IMPORT_EXPORTED_H
#define NVL_IMPORT_EXPORTED_H

#include "base/buffer.h"

#include <nvtxlite/reader.h>

#define NVL_SOURCES_KEY "NVTXLITE_SOURCES" /* in SQLite's META_DATA_EXPORT */

/* Appends the captures that the trace counts, in hexadecimal and separated by spaces. */
void nvl_export_sources(const struct nvtxlite_trace *trace, struct nvl_buffer *out);

/* Whether nvtxlite exported the file, judged without reading it all. If so, appends what
 * nvl_export_sources() gave to `sources`, which may be NULL. Older exports have none. */
bool nvl_is_export(const char *path, struct nvl_buffer *sources);

#endif
