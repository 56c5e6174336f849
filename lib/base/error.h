/* error.h - failing with a message, and suggesting what a mistyped word meant. */
#ifndef NVL_ERROR_H
#define NVL_ERROR_H

#include "base/compiler.h"

#include <nvtxlite/event.h>

/* Writes the message, if `error` is not NULL, and returns `code`. */
int nvl_fail(struct nvtxlite_error *error, int code, const char *format, ...) NVL_PRINTF(3, 4);

/* Set `typed`, offer each valid name, then read `best`, which is NULL before the first offer. */
struct nvl_nearest {
    const char *typed;
    const char *best;
    unsigned distance;
};

/* Keeps the pointer, not a copy. Case is ignored. */
void nvl_nearest_offer(struct nvl_nearest *nearest, const char *name);

#endif
