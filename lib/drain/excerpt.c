#include "drain/excerpt.h"

#include "base/io.h"
#include "drain/ledger.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

int nvl_excerpt_advance(struct nvl_excerpt *excerpt, const struct nvl_arena *arena, int64_t time)
{
    int fd = nvl_open(arena->header->path, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0)
        return fd;
    uint64_t shift = nvl_origin_read(fd).shift;
    if (shift != excerpt->shift) { /* the file was rotated, and begins with a ledger of its own */
        excerpt->shift = shift;
        excerpt->from = excerpt->lead.size = 0;
    }
    struct nvl_ledger_file before;
    struct nvl_buffer lead = {0};
    struct nvl_chunks chunks = {.end = excerpt->from};
    int status = nvl_ledger_spread(&before, &excerpt->lead);
    if (!status)
        status = nvl_chunks_extend(&chunks, fd, (uint64_t)lseek(fd, 0, SEEK_END));
    struct nvl_fold fold = {{before.shelf, {fd, chunks.all.items, chunks.all.count}},
                            .afresh = time};
    if (!status)
        status = nvl_ledger_fold(&fold, &lead);
    nvl_buffer_free(status ? &lead : &excerpt->lead);
    if (!status)
        *excerpt = (struct nvl_excerpt){shift, chunks.end, lead};
    nvl_ledger_put_away(&before);
    free(chunks.all.items);
    close(fd);
    return status;
}
