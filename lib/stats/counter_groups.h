/* counter_groups.h - the groups that `-e` takes: which events each needs on which CPU, and what
 * follows from their counts. Collectors read the events, and reports the formulas. */
#ifndef NVL_STATS_COUNTER_GROUPS_H
#define NVL_STATS_COUNTER_GROUPS_H

#include <stdbool.h>
#include <stddef.h>

#define NVL_GROUP_EVENTS 12

/* How a trace names the counters of multiplexed events; see docs/format.md. Reports give every
 * such event the mark. */
#define NVL_ESTIMATE_MARK '~'
#define NVL_UNSCALED_SUFFIX " (unscaled)"
#define NVL_RUNNING_SUFFIX " (ns running)"
#define NVL_ENABLED_NAME "(ns enabled)"

/* In the order of their events. The collector of that name counts these without PAPI. */
#define NVL_OS_EVENTS                                                                              \
    "os::CPU-TIME", "os::MINOR-FAULTS", "os::MAJOR-FAULTS", "os::WAITS", "os::PREEMPTIONS"

/* Shares are fractions of 1. */
enum nvl_derived_metric {
    NVL_RETIRING,
    NVL_BAD_SPECULATION,
    NVL_FRONT_END,
    NVL_BACK_END,
    NVL_MEMORY_BOUND, /* these two make up the back end */
    NVL_CORE_BOUND,
    NVL_SIBLING, /* slots that the core's other thread took */
    NVL_INSTRUCTIONS,
    NVL_IPC,
    NVL_L1_MISSES,
    NVL_CACHE_MISSES,
    NVL_CACHE_MPKI,
    NVL_MISPREDICTED,
    NVL_BRANCH_MPKI,
    NVL_FLOPS,
    NVL_GFLOPS,
    NVL_VECTORISED,
    NVL_CPU_TIME,
    NVL_ON_CPU,
    NVL_MINOR_FAULTS,
    NVL_MAJOR_FAULTS,
    NVL_WAITS,
    NVL_PREEMPTIONS,
    NVL_FIGURES,
};

struct nvl_counter_group {
    const char *group, *title;
    const char *pmus; /* libpfm's names for its CPUs, with a space after each; NULL for any CPU */
    /* From the counts, in the order of `events` and NaN where unknown, and the nanoseconds that
     * they cover. Events for hyper-threading are 0 if they were not counted. Sets only the figures
     * that it has. */
    void (*derive)(const double *counts, double time, double *figures);
    int essential; /* the later events do not fit beside these, and are only for multiplexing */
    const char *events[NVL_GROUP_EVENTS + 1]; /* ends with NULL */
    int smt; /* the events from this one on are counted only with hyper-threading; or 0 */
};

static inline bool nvl_counter_group_is_for_smt(const struct nvl_counter_group *variant, int index)
{
    return variant->smt && index >= variant->smt;
}

/* Ends with an entry whose group is NULL. A group's variants are next to each other. */
extern const struct nvl_counter_group nvl_counter_groups[];

/* Whether it is meant for the PMU whose name is the first `length` bytes of `pmu`. */
bool nvl_counter_group_suits(const struct nvl_counter_group *variant, const char *pmu,
                             size_t length);

/* Writes the name under which an event is counted and recorded. Most take the PMU's as a prefix,
 * so a trace says which variant it was made with. */
void nvl_counter_group_event(const struct nvl_counter_group *variant, int index, const char *pmu,
                             size_t length, char *name, size_t size);

#endif
