#include "convert/importers.h"

#include <errno.h>

void nvl_import_json(struct nvl_stage *stage, struct gzFile_s *file, uint64_t size)
{
    (void)file, (void)size;
    nvl_stage_fail(stage, -ENOEXEC, "%s is JSON, and not an nvtxlite trace; name a .nvtl file",
                   stage->path);
}
