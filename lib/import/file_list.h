/* file_list.h - the files that an argument stands for: itself, a folder's or an archive's.
 *
 * What comes from a pipe or an archive is copied into one unnamed file in $TMPDIR.
 */
#ifndef NVL_IMPORT_FILE_LIST_H
#define NVL_IMPORT_FILE_LIST_H

#include "base/buffer.h"
#include "import/stream.h"

/* A zeroed list is empty. */
struct nvl_file_list {
    NVL_ARRAY(struct nvl_input) all;
    int spool; /* its descriptor, or 0 */
    uint64_t spool_size;
};

bool nvl_is_folder(const char *path);

/* Whether the name ends in .nvtl, perhaps followed by a suffix such as .gz. */
bool nvl_has_trace_name(const char *name);

/* Adds the files of an argument, where "-" is the standard input. Of a folder or archive it adds
 * those whose names may be traces, and then those that may be profiles. Returns 1 for a folder or
 * an archive, 0 for another file, or a negative errno with `error` set. */
int nvl_file_list_add(struct nvl_file_list *list, const char *argument,
                      struct nvtxlite_error *error);

void nvl_file_list_free(struct nvl_file_list *list);

#endif
