/* policy.h - the flight recorder's options. The arena holds them, since the drainer may be a
 * process that was never given any. */
#ifndef NVL_DRAIN_FLIGHT_POLICY_H
#define NVL_DRAIN_FLIGHT_POLICY_H

#include "shm/arena.h"

#define NVL_MAX_TRIGGERS 16

struct nvl_policy {
    int64_t keep_time; /* at most one of the two is set */
    uint64_t keep_bytes;
    int64_t interval, limit; /* between the snapshots of triggers, and their number */
    size_t trigger_count;
    struct nvl_trigger {
        char pattern[120];
        int64_t longest;
    } triggers[NVL_MAX_TRIGGERS];
};

/* Reads the options. Returns 0 or -EINVAL. */
int nvl_policy_parse(struct nvl_policy *policy, struct nvtxlite_error *error);

/* For the maker of an arena. */
void nvl_policy_store(const struct nvl_arena *arena, const struct nvl_policy *policy);

/* Returns false if the capture has none, and then `policy` is all zero. */
bool nvl_policy_load(const struct nvl_arena *arena, struct nvl_policy *policy);

#endif
