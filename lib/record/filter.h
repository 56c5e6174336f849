/* filter.h - what the options say of a domain, a name or a category.
 *
 * Lock-free and signal-safe after nvl_record_filter_init(); keeps errno.
 */
#ifndef NVL_FILTER_H
#define NVL_FILTER_H

#include "record/emit.h"

#include <nvtxlite/event.h>

enum nvl_gate {
    NVL_GATE_STOPPED = 1,
    NVL_GATE_EXCLUDED = 2,
    NVL_GATE_SELECTIVE = 4, /* each event has to be looked at */
};

/* By domain: one of the last two, or 0. */
extern _Atomic uint8_t nvl_gates[NVL_MAX_DOMAINS] __attribute__((visibility("hidden")));

enum nvl_name_fact {
    NVL_NAME_KNOWN = 1,
    NVL_NAME_EXCLUDED = 2,
    NVL_NAME_SAMPLED = 4,
    NVL_NAME_WANTED = 8, /* as the capture range */
    NVL_NAME_BY_CATEGORY = 16,
};

/* By name id; 0 until the name has been judged once. */
extern _Atomic uint8_t nvl_name_facts[1u << NVL_NAME_BITS] __attribute__((visibility("hidden")));

/* Once, before any thread records. */
void nvl_record_filter_init(void);

/* Sets a domain's gate, before its handle is given out. */
void nvl_record_filter_domain(uint32_t domain, const char *name);

/* Lets the options refer to a category by its name. */
void nvl_record_filter_category(uint32_t domain, uint64_t category, const char *name);

enum nvl_verdict {
    NVL_KEPT,
    NVL_FILTERED,
    NVL_HIDDEN, /* and so is whatever its thread does inside it */
};

/* For a push, mark or start while recording is on. Counts it as an instance for --every. */
enum nvl_verdict nvl_record_filter_judge(const struct nvl_pending_event *pending);

/* Whether this push or start opens a window of --capture-range; see nvl_control_enter(). */
bool nvl_record_filter_opens(const struct nvl_pending_event *pending);

#endif
