/* missed.h - finding the binaries whose NVTX calls no tool will ever see.
 *
 * The stock headers look for a tool once, on a binary's first call. With none, they clear that
 * binary's table of functions for good.
 */
#ifndef NVL_MISSED_H
#define NVL_MISSED_H

#include "base/buffer.h"

/* Appends the path of each, and a newline, and notes it in the trace. Each is told once. The first
 * call reads the initialised data of every loaded file. For a process that records; not
 * signal-safe. */
void nvl_find_missed(struct nvl_buffer *paths);

#endif
