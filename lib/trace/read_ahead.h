/* read_ahead.h - loading a scan's next chunk on another core, while the present one is delivered.
 */
#ifndef NVL_TRACE_READ_AHEAD_H
#define NVL_TRACE_READ_AHEAD_H

#include "trace/decoder.h"

struct nvl_read_ahead;

/* Starts its thread. Returns NULL if it cannot, and the caller then loads chunks itself. */
struct nvl_read_ahead *nvl_read_ahead_new(void);

/* Begins to load a chunk. `fd` must stay open until that has been taken, or this is freed. */
void nvl_read_ahead_request(struct nvl_read_ahead *ahead, int fd, uint64_t offset);

/* Waits for the requested chunk, and exchanges it for what `decoder` holds. Returns what
 * nvl_decoder_load() does. */
int nvl_read_ahead_take(struct nvl_read_ahead *ahead, struct nvl_decoder *decoder);

/* Accepts NULL. */
void nvl_read_ahead_free(struct nvl_read_ahead *ahead);

#endif
