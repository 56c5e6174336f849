/* figures.h - each range's counts, gathered by the recipes that they satisfy, and what follows.
 *
 * A trace does not list its groups: a recipe applies wherever its essential events were counted.
 * A zeroed struct nvl_figures is empty.
 */
#ifndef NVL_FIGURES_H
#define NVL_FIGURES_H

#include "analysis/counters.h"
#include "stream/recipes.h"

struct nvl_figures_row {
    const struct nvl_recipe *recipe;
    uint32_t label;
    bool estimated;
    int64_t instances, time, self;
    int64_t first, last, longest_start, longest_end;
    const struct nvtxlite_thread *longest_thread;
    struct nvl_count counts[NVL_RECIPE_EVENTS]; /* inclusive */
};

struct nvl_recipe_match {
    const struct nvl_recipe *recipe;
    bool estimated;
    int places[NVL_RECIPE_EVENTS]; /* of its events among a range's counters, or -1 */
};

struct nvl_figures {
    NVL_ARRAY(struct nvl_figures_row) rows;
    struct nvl_map row_of; /* label and recipe -> index + 1 */
    struct nvl_counters counters;
    const char *list; /* the counter_names that `matches` are for */
    NVL_ARRAY(struct nvl_recipe_match) matches;
};

/* Takes any range, and ignores those that are not closed. Returns 0 or -ENOMEM. */
int nvl_figures_add(struct nvl_figures *figures, const struct nvtxlite_range *range);

/* Sets a cell for each enum nvl_figure: a real, unknown or invalid, or empty when the row's recipe
 * has no such figure. */
void nvl_figures_derive(const struct nvl_figures_row *row, struct nvl_cell cells[NVL_FIGURES]);

/* Whether one of these counters belongs to a recipe whose essential events are all among them. */
bool nvl_figures_use(const struct nvl_dict *names, size_t counter);

void nvl_figures_free(struct nvl_figures *figures);

#endif
