/* calls.h - the runtime and driver functions, by CUPTI's callback id. */
#ifndef NVL_CUPTI_CALLS_H
#define NVL_CUPTI_CALLS_H

#include <stdbool.h>
#include <stdint.h>

struct nvl_cuda_call {
    const char *name;
    bool launches; /* a kernel */
    bool trivial;  /* only reads state on the host, and is not recorded */
};

/* Reads the names from CUPTI, before any record arrives. Returns 0 or -ENOMEM. */
int nvl_calls_load(void);

/* Once both kinds of API record are on: spares the program the cost of recording trivial calls,
 * where CUPTI can. */
void nvl_calls_mute_trivial(void);

/* Never NULL. Any thread. */
const struct nvl_cuda_call *nvl_call_find(bool driver, uint32_t id);

#endif
