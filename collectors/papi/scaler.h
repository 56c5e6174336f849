/* scaler.h - the counts of a multiplexed event set, read from its descriptors.
 *
 * PAPI_read() will not do. It multiplies each total by time enabled over time running, for the
 * set's whole life and cut to two decimals, so the difference of two reads can be far from what
 * happened between them. This scales differences. Only the counted thread may call it.
 */
#ifndef NVL_PAPI_SCALER_H
#define NVL_PAPI_SCALER_H

#include "descriptors.h"

struct nvl_scaler;

/* For a set of perf events that has all of its events, and whose descriptors have been claimed.
 * Returns a PAPI status: PAPI_ECLOST if the descriptors do not match the events. */
int nvl_scaler_create(int handle, const struct nvl_descriptors *descriptors,
                      struct nvl_scaler **scaler);

/* Accepts NULL. */
void nvl_scaler_free(struct nvl_scaler *scaler);

/* Reads the kernel's counts and times, on which the functions below work. Returns a PAPI status. */
int nvl_scaler_read(struct nvl_scaler *scaler);

/* Makes the last read the start of the estimates. */
void nvl_scaler_restart(struct nvl_scaler *scaler);

/* Stores each event's estimate since the start, or -1 if it has not had a turn. */
void nvl_scaler_estimate(const struct nvl_scaler *scaler, long long *values);

/* The same for a caller that adds the estimates up, so it also restarts. An event that has had no
 * turn gives 0, and its next estimate makes up for the time. */
void nvl_scaler_take(struct nvl_scaler *scaler, long long *values);

/* How long the set has been enabled, in nanoseconds. */
uint64_t nvl_scaler_enabled(const struct nvl_scaler *scaler);

/* An event's count, and for how much of nvl_scaler_enabled() it was on a counter. Stores nothing
 * for a preset that is derived from several events, each of which has its own turns. */
void nvl_scaler_unscaled(const struct nvl_scaler *scaler, int event, uint64_t *count,
                         uint64_t *running);

#endif
