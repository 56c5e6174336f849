/* general.h - marks and ranges that ranges.c could not record at its first attempt.
 *
 * The arguments are as the caller gave them, and first, so that ranges.c only has to jump here.
 * Signal-safe; keeps errno.
 */
#ifndef NVL_GENERAL_H
#define NVL_GENERAL_H

#include "nvtx/functions.h"

/* A push or mark returns its level. */
int nvl_general_text(const char *name, enum nvtxlite_kind kind);
int nvl_general_attributes(nvtxDomainHandle_t domain, nvl_attributes attributes,
                           enum nvtxlite_kind kind);

nvtxRangeId_t nvl_general_start_text(const char *name);
nvtxRangeId_t nvl_general_start_attributes(nvtxDomainHandle_t domain, nvl_attributes attributes);

int nvl_general_pop(uint32_t domain);
void nvl_general_end(uint32_t domain, nvtxRangeId_t id);

#endif
