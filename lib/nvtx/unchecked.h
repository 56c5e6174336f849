/* unchecked.h - each NVTX function again, for a program under ThreadSanitizer or valgrind.
 *
 * nvl_unchecked_MarkA is nvl_MarkA out of their sight (base/unchecked.h). Only such a
 * program's tables get these, so others pay nothing.
 */
#ifndef NVL_NVTX_UNCHECKED_H
#define NVL_NVTX_UNCHECKED_H

#include "base/unchecked.h"
#include "nvtx/extensions/functions.h"

#define NVL_VOID(module, function, ...) __typeof__(nvl_##function) nvl_unchecked_##function;
#define NVL_VALUE(module, type, function, ...) NVL_VOID(module, function, )
#include "nvtx/functions.def"

#define NVL_VOID(module, slot, function, ...) __typeof__(nvl_##function) nvl_unchecked_##function;
#define NVL_VALUE(module, slot, type, function, ...) NVL_VOID(module, slot, function, )
#include "nvtx/extensions/functions.def"

/* The one of the two that this program is to call. */
#define NVL_SERVING(function) (nvl_host_is_checked() ? nvl_unchecked_##function : nvl_##function)

#endif
