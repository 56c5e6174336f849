/* functions.h - our side of each NVTX function: nvtxMarkA is served by nvl_MarkA, and so on.
 *
 * Call them only once the session records. They keep errno, and all but the creation of a domain
 * are signal-safe.
 */
#ifndef NVL_FUNCTIONS_H
#define NVL_FUNCTIONS_H

#include "record/emit.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtSync.h>

typedef const nvtxEventAttributes_t *nvl_attributes;

/* The narrow and wide forms of a function that names an object. */
#define NVL_NAMER(module, function, type)                                                          \
    NVL_VOID(module, function##A, (type object, const char *name), (object, name))                 \
    NVL_VOID(module, function##W, (type object, const wchar_t *name), (object, name))

#define NVL_VOID(module, function, parameters, arguments) void nvl_##function parameters;
#define NVL_VALUE(module, type, function, parameters, arguments, off)                              \
    type nvl_##function parameters;
#include "nvtx/functions.def"

#endif
