/* allocator.h - the malloc family, passed on to whichever allocator is next in line. */
#ifndef NVL_MEMORY_ALLOCATOR_H
#define NVL_MEMORY_ALLOCATOR_H

#include "shm/collector.h"

/* The allocator's own malloc; NULL until a call of malloc has come through here. */
void *nvl_allocator_next(void);

/* Calls are recorded from now on. */
void nvl_allocator_record(const struct nvl_recorder_api *host);

#endif
