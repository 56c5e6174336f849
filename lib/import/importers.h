/* importers.h - one reader for each foreign format. A new one is a file, and a line in
 * importers.def. */
#ifndef NVL_IMPORT_IMPORTERS_H
#define NVL_IMPORT_IMPORTERS_H

#include "import/trace_builder.h"

/* The file at builder->path, as it reads through gzip if it is compressed. */
struct nvl_profile {
    struct gzFile_s *file; /* at no particular place */
    uint64_t size;         /* as stored */
    char head[64];         /* its first bytes, then NULs */
    int first;             /* its first byte that is no white space or byte order mark, or -1 */
};

/* Each returns false, having done nothing, if the content is not of its format. Otherwise it fills
 * the builder, or sets its status. */
#define NVL_IMPORTER(name, tools, patterns)                                                        \
    bool nvl_import_##name(struct nvl_trace_builder *builder, const struct nvl_profile *profile);
#include "import/importers.def"
#undef NVL_IMPORTER

/* For a format that is read by its path: fails the builder, and returns true, if it is compressed.
 */
bool nvl_refuse_compressed(struct nvl_trace_builder *builder, const struct nvl_profile *profile);

#endif
