/* merge.h - one file of several traces. */
#ifndef NVL_IMPORT_MERGE_H
#define NVL_IMPORT_MERGE_H

#include <nvtxlite/reader.h>

/* Copies the chunks as they are, with what is known of their files and clocks, so that the result
 * reads as the trace does. `fd` is an empty file. Returns 0 or a negative errno. */
int nvl_merge(const struct nvtxlite_trace *trace, int fd);

#endif
