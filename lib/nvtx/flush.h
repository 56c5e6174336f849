/* flush.h - what control.c shares with block.c. */
#ifndef NVL_FLUSH_H
#define NVL_FLUSH_H

#include "record/arena.h"

/* Empties the collectors' buffers and the rings into the file, starting a drainer if there is
 * none. Returns 0 or -ETIMEDOUT. Between nvl_own_begin() and nvl_own_end(). */
int nvl_flush_capture(const struct nvl_arena *arena);

#endif
