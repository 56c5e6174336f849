/* churn.c - the rule on places that keep allocating blocks and freeing them, from -t memory. */
#include "report/hints/rule.h"

#include "base/keyed.h"
#include "report/memory/blocks.h"
#include "report/memory/sites.h"

#include <errno.h>

#define PAIR_COST 50 /* ns; assumed, since timing the allocator would cost as much as it does */
#define BATCH 256    /* blocks that make one piece of evidence */

/* The short-lived blocks of one stack that are not yet evidence. */
struct batch {
    const char *subject; /* NULL until the first is full */
    const struct nvtxlite_process *process;
    int64_t tid, start, end; /* the thread and the birth are those of its last block */
    int64_t count;
    double bytes;
};

struct churn {
    struct nvl_hints *hints;
    const struct nvtxlite_process *process;
    struct nvl_sites sites;
    struct nvl_map numbers; /* stored stack -> batch plus 1 */
    NVL_ARRAY(struct batch) batches;
};

static int begin(void *context, const struct nvtxlite_process *process)
{
    ((struct churn *)context)->process = process;
    return 0;
}

static const char *name_site(struct churn *churn, const char *stack)
{
    struct nvl_cell cells[3];
    char text[512] = "an unknown place";
    nvl_sites_fill(&churn->sites, stack, cells);
    if (cells[0].type == NVL_CELL_TEXT)
        snprintf(text, sizeof text, "%.300s (%.200s)", cells[0].text,
                 cells[1].type == NVL_CELL_TEXT ? cells[1].text : "no source");
    return nvl_dict_intern(&churn->hints->texts, text);
}

static void add_batch(struct nvl_hints *hints, struct batch *batch)
{
    uint32_t place = nvl_hints_place(hints, batch->process, batch->tid, batch->end, batch->end);
    struct nvl_evidence evidence = {batch->count * PAIR_COST, NVL_MIN(batch->start, batch->end),
                                    batch->end, place};
    nvl_hints_add(hints, batch->subject, evidence, (double[3]){(double)batch->count, batch->bytes});
    *batch = (struct batch){batch->subject};
}

static int freed(void *context, const struct nvl_block *block, int64_t time)
{
    struct churn *churn = context;
    if (time - block->born >= NVL_SHORT_LIFE)
        return 0;
    struct batch *batch =
        NVL_ARRAY_KEYED(churn->batches, &churn->numbers, (uintptr_t)block->stack, 0);
    if (!batch)
        return -ENOMEM;
    batch->start = batch->count++ ? batch->start : block->born;
    batch->end = block->born;
    batch->process = churn->process;
    batch->tid = block->tid;
    batch->bytes += (double)block->size;
    if (batch->count < BATCH)
        return 0;
    if (!batch->subject && !(batch->subject = name_site(churn, block->stack)))
        return -ENOMEM;
    add_batch(churn->hints, batch);
    return 0;
}

void nvl_rule_allocation_churn(struct nvl_hints *hints)
{
    /* The query's names are those of rules, so only its window applies. */
    const struct nvl_filter *asked = &hints->report->filter;
    struct nvl_filter filter = {asked->trace, .from = asked->from, .to = asked->to,
                                .filters = asked->filters & NVL_WINDOW_FILTERS};
    const struct nvtxlite_totals *totals;
    if (nvtxlite_trace_totals(filter.trace, &totals) || totals->kinds[NVTXLITE_FREE] < BATCH)
        return;
    struct churn churn = {hints, .sites.symbolizer = nvl_symbolizer_new()};
    nvl_hints_check(hints, !churn.sites.symbolizer
                               ? -ENOMEM
                               : nvl_blocks_play(&filter, &(struct nvl_block_visitor){
                                                              &churn, begin, .freed = freed}));
    for (size_t i = 0; i < churn.batches.count; i++)
        if (churn.batches.items[i].subject && churn.batches.items[i].count)
            add_batch(hints, &churn.batches.items[i]);
    for (struct nvl_case *found; (found = nvl_hints_next(hints, 1));) {
        found->count = (int64_t)found->sums[0];
        found->saving = NVL_MIN(found->saving, hints->span);
        nvl_hints_tell(hints, found,
                       "Allocate once outside the loop and reuse the block, reserve a container's "
                       "size first, or keep small buffers on the stack.",
                       "%s blocks from %s, of %s on average, were each freed within %s. The saving "
                       "assumes %d ns for each.",
                       nvl_format_integer(found->count).text, found->subject,
                       nvl_format_bytes(found->sums[1] / found->sums[0]).text,
                       NVL_TIME_TEXT(NVL_SHORT_LIFE), PAIR_COST);
    }
    nvl_sites_free(&churn.sites);
    nvl_map_free(&churn.numbers);
    free(churn.batches.items);
}
