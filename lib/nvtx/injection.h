/* injection.h - the entry that the stock NVTX headers look for, and leading them to it. */
#ifndef NVL_INJECTION_H
#define NVL_INJECTION_H

#include "nvtx/extensions/functions.h"

#define NVL_INJECTION_VARIABLE "NVTX_INJECTION64_PATH"

/* Fills the caller's tables. Returning 0 turns every NVTX call of the caller into a no-op. */
NVTXLITE_API int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

/* The same for one of the extensions. */
NVTXLITE_API int InitializeInjectionNvtxExtension(struct nvl_abi_module_info *module);

/* Defined beside the nvtx* symbols: a reference to it takes them out of the static archive. */
extern const char nvl_exported_functions;

/* Called once, when we are loaded. The shared library and the archive each have their own. */
void nvl_advertise(void);

#endif
