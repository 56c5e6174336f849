/* scratch.h - temporary files, in $TMPDIR. */
#ifndef NVL_SCRATCH_H
#define NVL_SCRATCH_H

#include <nvtxlite/event.h>

#include <limits.h>

const char *nvl_scratch_folder(void);

/* Makes an empty file, and returns its descriptor or a negative errno. The caller removes `path`.
 */
int nvl_scratch_named(char path[PATH_MAX]);

/* The same for a file that has no name. */
int nvl_scratch_file(void);

/* Makes an empty folder, which the caller removes. Returns 0, or a negative errno with `path`
 * empty. */
int nvl_scratch_subfolder(char path[PATH_MAX]);

/* Says that a temporary file failed with `code`, or that memory ran out. Returns `code`. */
int nvl_scratch_fail(struct nvtxlite_error *error, int code);

#endif
