#include "convert/align.h"

#include "convert/import.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int nvl_align(struct nvl_alignment *alignment, const struct nvtxlite_process *process,
              int64_t *shift)
{
    int64_t offset = process->wall_offset;
    *shift = 0;
    if (offset <= 0 || offset >= INT64_C(1) << 61)
        return 0;
    if (strcmp(process->clock, NVL_IMPORTED_CLOCK) != 0) {
        int64_t host = nvl_dict_add(&alignment->hosts, 0, process->host, strlen(process->host));
        int64_t *first = host < 0 ? NULL : NVL_ARRAY_AT(alignment->offsets, host);
        if (!first)
            return -ENOMEM;
        offset = *first = *first ? *first : offset;
    }
    if (!alignment->reference)
        alignment->reference = offset;
    *shift = offset - alignment->reference;
    return 0;
}

void nvl_alignment_free(struct nvl_alignment *alignment)
{
    nvl_dict_free(&alignment->hosts);
    free(alignment->offsets.items);
}
