/* slow_path.h - marks and ranges that ranges.c could not record at its first attempt.
 *
 * The arguments are as the caller gave them, and first, so that ranges.c only has to jump here.
 * Signal-safe; keeps errno.
 */
#ifndef NVL_NVTX_SLOW_PATH_H
#define NVL_NVTX_SLOW_PATH_H

#include "nvtx/extensions/abi.h"

/* A push or mark returns its level. */
int nvl_slow_text(const char *name, enum nvtxlite_kind kind);
int nvl_slow_attributes(nvtxDomainHandle_t domain, nvl_attributes attributes,
                        enum nvtxlite_kind kind);

nvtxRangeId_t nvl_slow_start_text(const char *name);
nvtxRangeId_t nvl_slow_start_attributes(nvtxDomainHandle_t domain, nvl_attributes attributes);

/* Any event of a range or mark, with extended payloads. `id` is that of an end. Returns what NVTX
 * does: a level or an id. */
uint64_t nvl_slow_payloads(const struct nvl_pending_event *pending, uint64_t id,
                           const struct nvl_abi_payload *payloads, size_t count);

int nvl_slow_pop(nvtxDomainHandle_t handle);
void nvl_slow_end(uint32_t domain, nvtxRangeId_t id);

#endif
