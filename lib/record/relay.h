/* relay.h - for collectors that pass ranges on to another tool: keeps that tool's handle for each
 * name, and pairs each end with its beginning. Every collector links a copy of its own.
 */
#ifndef NVL_RELAY_H
#define NVL_RELAY_H

#include "shm/collector.h"

/* Tools search their names one by one and never free them. Later names share one handle. */
#define NVL_RELAY_NAMES 4096
#define NVL_RELAY_OTHERS "(other names)"

struct nvl_relayed {
    void *handle;
    int64_t start;
};

/* `make` is called once for each domain and name, under a lock, and gives NULL if it fails. `now`
 * may be NULL, when starts are not wanted. */
void nvl_relay_init(const struct nvl_recorder_api *host, const char *source,
                    void *(*make)(const char *domain, const char *name), int64_t (*now)(void));

/* The collector's hooks of the same names. */
void *nvl_relay_thread_start(void);
void nvl_relay_thread_stop(void *state);

/* From the `observe` hook. For an end, gives what its beginning gave. The handle is NULL if the
 * event is not to be passed on, as for an end whose beginning was not. */
struct nvl_relayed nvl_relay(void *state, const struct nvl_observed *event);

#endif
