/* comparison.h - runs before and after a change, matched by path of ranges and by GPU operation.
 *
 * Add every run to a comparison that is zeroed but for its rules, then judge it. It keeps nothing
 * of a trace, so only one need be open at a time. Functions return 0 or a negative errno.
 */
#ifndef NVL_COMPARISON_H
#define NVL_COMPARISON_H

#include "analysis/diff/shift.h"
#include "analysis/print/table.h"

#define NVL_KERNEL_TOTAL "GPU time in kernels" /* the name of one of the totals */

enum nvl_side {
    NVL_BEFORE,
    NVL_AFTER,
};

/* The first three are numbered as enum nvl_root. */
enum nvl_change_kind {
    NVL_CHANGE_PUSHED,
    NVL_CHANGE_STARTED,
    NVL_CHANGE_MARK,
    NVL_CHANGE_GPU,
    NVL_CHANGE_TOTAL,
};

enum nvl_change_verdict {
    NVL_NOT_JUDGED,
    NVL_SAME,
    NVL_NOISY, /* beyond the threshold, but within the noise */
    NVL_SLOWER,
    NVL_FASTER,
    NVL_NEW,
    NVL_VANISHED,
};

/* Sums over a side's runs. */
struct nvl_amounts {
    double count, total, self, gpu;
    bool seen; /* perhaps only unfinished */
};

struct nvl_change {
    const char *domain, *name;
    const char *symbol; /* a kernel's mangled name, or NULL */
    uint32_t parent;    /* in `changes`, plus 1; it comes before its children */
    uint8_t kind, verdict;
    struct nvl_amounts sides[2];
    struct nvl_shift shift; /* all 0 unless both sides have durations */
    double noise;           /* a fraction; set if it was judged */
};

struct nvl_rules {
    double threshold; /* a fraction */
    int percentile;
    int64_t min_count, min_median; /* the second is for host ranges only */
};

struct nvl_compared_run {
    enum nvl_side side;
    NVL_ARRAY(struct nvl_reading) readings; /* by change; may be short */
};

struct nvl_comparison {
    struct nvl_rules rules;
    NVL_ARRAY(struct nvl_change) changes;
    size_t run_counts[2];
    size_t judged, regressions;
    struct nvl_buffer notes; /* on how complete the runs are, each ending in a NUL */

    NVL_ARRAY(struct nvl_compared_run) runs;
    struct nvl_dict texts;
    struct nvl_map numbers; /* of changes, plus 1 */
};

/* `name` is for notes. `query` may be NULL. */
int nvl_comparison_add(struct nvl_comparison *comparison, enum nvl_side side,
                       struct nvtxlite_trace *trace, const char *name,
                       const struct nvl_query *query);

/* Sets the verdicts. Each side needs a run. */
int nvl_comparison_judge(struct nvl_comparison *comparison);

/* Prints its tables and notes. `gate` says that the verdicts decide the exit status. */
int nvl_comparison_print(const struct nvl_comparison *comparison, struct nvl_page *page, bool gate);

void nvl_comparison_free(struct nvl_comparison *comparison);

#endif
