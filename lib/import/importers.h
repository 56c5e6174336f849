/* importers.h - one reader for each foreign format. A new one is a file, and a line in
 * importers.def. */
#ifndef NVL_IMPORT_IMPORTERS_H
#define NVL_IMPORT_IMPORTERS_H

#include "import/stream.h"
#include "import/trace_builder.h"

#define NVL_HEAD_SIZE ((size_t)64 << 10)

/* The content of the file that builder->path names. */
struct nvl_profile {
    struct nvl_stream *stream; /* gives what follows the head */
    size_t head_size;
    size_t text_start;            /* after a byte order mark and white space */
    int first;                    /* the byte there, or 0 */
    char head[NVL_HEAD_SIZE + 1]; /* its first bytes, then a NUL */
};

/* Each returns false, having done nothing, if the content is not of its format. Otherwise it fills
 * the builder, or sets its status. */
#define NVL_IMPORTER(name, tools, patterns)                                                        \
    bool nvl_import_##name(struct nvl_trace_builder *builder, const struct nvl_profile *profile);
#include "import/importers.def"
#undef NVL_IMPORTER

/* For a format that is read by its path: calls `read` with that of the file, or of an unpacked
 * copy.
 */
void nvl_profile_by_path(struct nvl_trace_builder *builder, const struct nvl_profile *profile,
                         void (*read)(struct nvl_trace_builder *builder, const char *path));

#endif
