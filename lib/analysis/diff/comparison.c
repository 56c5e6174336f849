#include "analysis/diff/comparison.h"

#include "analysis/completeness.h"
#include "analysis/earlier.h"
#include "analysis/tree.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define BUDGET (32 << 20) /* bytes of GPU durations; past it, percentiles are estimated */
#define BY_SYMBOL UINT64_MAX

struct adding {
    struct nvl_comparison *comparison;
    struct nvl_compared_run *run;
    struct nvl_lens lens;
    struct nvl_map known;                     /* (label, operation) to a change, plus 1 */
    NVL_ARRAY(struct nvl_distribution) times; /* of GPU operations, by change */
    int64_t budget;
    double kernel_time, other_time;
};

static int64_t number_text(struct nvl_comparison *comparison, const char *text)
{
    return nvl_dict_add(&comparison->texts, 0, text, strlen(text));
}

/* These three return the number of a change plus 1, or 0 without memory. */
static uint32_t append(struct nvl_comparison *comparison, struct nvl_change change)
{
    return NVL_ARRAY_ADD(comparison->changes, change) ? 0 : (uint32_t)comparison->changes.count;
}

static uint32_t match(struct nvl_comparison *comparison, enum nvl_change_kind kind, uint32_t parent,
                      const char *domain, const char *name)
{
    int64_t outer = number_text(comparison, domain), inner = number_text(comparison, name);
    if (outer < 0 || inner < 0)
        return 0;
    uint64_t where = (uint64_t)parent << 8 | kind, what = (uint64_t)outer << 32 | (uint64_t)inner;
    uint32_t number = (uint32_t)nvl_map_get(&comparison->numbers, where, what);
    if (number)
        return number;
    number = append(comparison, (struct nvl_change){nvl_dict_text(&comparison->texts, outer),
                                                    nvl_dict_text(&comparison->texts, inner), NULL,
                                                    parent, kind});
    return number && !nvl_map_put(&comparison->numbers, where, what, number) ? number : 0;
}

/* A symbol that is new takes over the row of its readable name, unless another symbol has. */
static uint32_t match_symbol(struct nvl_comparison *comparison, const char *symbol,
                             const char *name)
{
    int64_t text = number_text(comparison, symbol);
    if (text < 0)
        return 0;
    uint32_t number = (uint32_t)nvl_map_get(&comparison->numbers, BY_SYMBOL, text);
    if (number)
        return number;
    number = match(comparison, NVL_CHANGE_GPU, 0, "", name);
    if (number && comparison->changes.items[number - 1].symbol)
        number =
            append(comparison, (struct nvl_change){"", comparison->changes.items[number - 1].name,
                                                   .kind = NVL_CHANGE_GPU});
    if (!number || nvl_map_put(&comparison->numbers, BY_SYMBOL, text, number))
        return 0;
    comparison->changes.items[number - 1].symbol = nvl_dict_text(&comparison->texts, text);
    return number;
}

static struct nvl_amounts *amounts_of(const struct adding *adding, uint32_t number)
{
    return &adding->comparison->changes.items[number - 1].sides[adding->run->side];
}

static int add_times(struct adding *adding, uint32_t number, const struct nvl_distribution *times)
{
    struct nvl_moments moments = nvl_distribution_moments(times);
    if (!moments.count)
        return 0;
    struct nvl_reading *reading = NVL_ARRAY_AT(adding->run->readings, number - 1);
    if (!reading)
        return -ENOMEM;
    *reading = nvl_reading_take(times, adding->comparison->rules.percentile);
    struct nvl_amounts *amounts = amounts_of(adding, number);
    amounts->count += (double)moments.count;
    amounts->total += (double)moments.sum;
    amounts->seen = true;
    return 0;
}

static int add_total(struct adding *adding, const char *name, double time)
{
    uint32_t number = match(adding->comparison, NVL_CHANGE_TOTAL, 0, "", name);
    if (!number)
        return -ENOMEM;
    amounts_of(adding, number)->total += time;
    amounts_of(adding, number)->seen |= time > 0;
    return 0;
}

static int add_nodes(struct adding *adding, const struct nvl_tree *tree)
{
    uint32_t *numbers = calloc(tree->nodes.count, sizeof *numbers), root = 0;
    int status = numbers ? 0 : -ENOMEM;
    for (size_t i = 0; i < tree->shown && !status; i++) {
        uint32_t at = tree->order[i];
        const struct nvl_node *node = &tree->nodes.items[at];
        if (at < NVL_ROOTS) {
            root = at;
            continue;
        }
        const char *domain, *name;
        nvtxlite_trace_label(adding->lens.trace, node->label, &domain, &name);
        numbers[at] = match(adding->comparison, root, numbers[node->parent], domain, name);
        status = numbers[at] ? add_times(adding, numbers[at], &node->times) : -ENOMEM;
        if (status)
            break;
        struct nvl_amounts *amounts = amounts_of(adding, numbers[at]);
        *(root == NVL_ROOT_MARKS ? &amounts->count : &amounts->self) += (double)node->self;
        amounts->gpu += tree->gpu ? (double)tree->gpu[at] : 0;
        amounts->seen |= root == NVL_ROOT_MARKS ||
                         (node->unfinished && tree->unfinished.items[node->unfinished - 1].count);
    }
    free(numbers);
    return status;
}

/* Adds one operation, or with `earlier` those that it stands for. */
static int add_work(void *context, const struct nvtxlite_event *work,
                    const union nvtxlite_fields *earlier)
{
    struct adding *adding = context;
    if (!(NVTXLITE_KIND_BIT(work->kind) & NVL_GPU_WORK) || (!work->start && !work->end))
        return 0;
    int64_t operation = nvl_lens_operation(&adding->lens, work);
    if (operation < 0)
        return -ENOMEM;
    uint32_t number = (uint32_t)nvl_map_get(&adding->known, work->label, operation);
    if (!number) {
        const struct nvl_query *query = &adding->lens.query;
        const char *name = nvl_lens_operation_name(&adding->lens, operation), *domain, *symbol;
        nvtxlite_trace_label(adding->lens.trace, work->label, &domain, &symbol);
        number = !strncmp(symbol, "_Z", 2) && !query->short_names && !query->fold
                     ? match_symbol(adding->comparison, symbol, name)
                     : match(adding->comparison, NVL_CHANGE_GPU, 0, "", name);
        if (!number || nvl_map_put(&adding->known, work->label, operation, number))
            return -ENOMEM;
    }
    struct nvl_distribution *times = NVL_ARRAY_AT(adding->times, number);
    if (!times)
        return -ENOMEM;
    int64_t had = nvl_distribution_moments(times).sum;
    int status = earlier ? nvl_distribution_merge(times, earlier->earlier.times, &adding->budget)
                         : nvl_distribution_add(times, work->end - work->start, &adding->budget);
    double time = (double)(nvl_distribution_moments(times).sum - had);
    *(work->kind == NVTXLITE_KERNEL ? &adding->kernel_time : &adding->other_time) += time;
    return status;
}

static int add_operation(void *context, const struct nvtxlite_event *work)
{
    return add_work(context, work, NULL);
}

static int add_operations(struct adding *adding)
{
    struct nvtxlite_visitor visitor = {adding, .event = add_operation, .kinds = NVL_GPU_WORK};
    int status = nvl_lens_scan(&adding->lens, &visitor, NULL);
    if (!status)
        status = nvl_earlier_scan(&adding->lens, add_work, adding);
    for (uint32_t number = 0; number < adding->times.count; number++) {
        if (!status)
            status = add_times(adding, number, &adding->times.items[number]);
        nvl_distribution_free(&adding->times.items[number]);
    }
    free(adding->times.items);
    nvl_map_free(&adding->known);
    return status;
}

static void add_note(struct adding *adding, const char *name, const char *text)
{
    struct nvl_buffer *notes = &adding->comparison->notes;
    nvl_buffer_printf(notes, "%s, %s: %s", adding->run->side ? "After" : "Before", name, text);
    nvl_buffer_append(notes, "", 1);
}

static int add_totals(struct adding *adding, const char *name)
{
    const struct nvtxlite_totals *totals;
    int status = nvtxlite_trace_totals(adding->lens.trace, &totals);
    if (status)
        return status;
    add_note(adding, name, nvl_completeness_line(totals).text);
    for (size_t i = 0; i < totals->note_count; i++)
        if (totals->notes[i].severity != NVTXLITE_INFO)
            add_note(adding, name, nvl_note_line(&totals->notes[i]).text);
    if (totals->kinds[NVTXLITE_EARLIER])
        add_note(adding, name,
                 adding->lens.filters
                     ? "with a filter, only the window of --keep is compared."
                     : "all but the span of the trace covers the whole run, not only the window.");
    if (adding->comparison->notes.failed ||
        add_total(adding, "Span of the trace", (double)(totals->end - totals->start)) ||
        add_total(adding, NVL_KERNEL_TOTAL, adding->kernel_time))
        return -ENOMEM;
    return add_total(adding, "Other GPU work", adding->other_time);
}

int nvl_comparison_add(struct nvl_comparison *comparison, enum nvl_side side,
                       struct nvtxlite_trace *trace, const char *name,
                       const struct nvl_query *query)
{
    struct adding adding = {comparison, NVL_ARRAY_PUSH(comparison->runs), .budget = BUDGET};
    if (!adding.run)
        return -ENOMEM;
    adding.run->side = side;
    comparison->run_counts[side]++;
    struct nvl_tree tree = {0};
    int status = nvl_lens_open(&adding.lens, trace, query);
    if (!status)
        status = nvl_tree_build(&tree, &adding.lens);
    if (!status)
        status = add_nodes(&adding, &tree);
    nvl_tree_free(&tree);
    if (!status)
        status = add_operations(&adding);
    if (!status)
        status = add_totals(&adding, name);
    nvl_lens_free(&adding.lens);
    return status;
}

/* Gives a change that is to be judged the verdict NVL_SAME. */
static void measure(struct nvl_comparison *comparison, size_t number, struct nvl_reading *room)
{
    struct nvl_change *change = &comparison->changes.items[number];
    struct nvl_readings sides[] = {{room}, {room + comparison->run_counts[NVL_BEFORE]}};
    for (size_t i = 0; i < comparison->runs.count; i++) {
        const struct nvl_compared_run *run = &comparison->runs.items[i];
        if (number < run->readings.count && run->readings.items[number].taken)
            sides[run->side].items[sides[run->side].count++] = run->readings.items[number];
    }
    if (change->sides[NVL_BEFORE].seen != change->sides[NVL_AFTER].seen)
        change->verdict = change->sides[NVL_AFTER].seen ? NVL_NEW : NVL_VANISHED;
    if (!sides[NVL_BEFORE].count || !sides[NVL_AFTER].count)
        return;
    change->shift = nvl_shift_measure(sides);
    const struct nvl_rules *rules = &comparison->rules;
    if (fmin(change->sides[0].count, change->sides[1].count) >= (double)rules->min_count &&
        (change->kind == NVL_CHANGE_GPU || change->shift.median >= (double)rules->min_median)) {
        change->verdict = NVL_SAME;
        comparison->judged++;
    }
}

int nvl_comparison_judge(struct nvl_comparison *comparison)
{
    struct nvl_reading *room = calloc(comparison->runs.count, sizeof *room);
    if (!room)
        return -ENOMEM;
    for (size_t i = 0; i < comparison->changes.count; i++)
        measure(comparison, i, room);
    free(room);
    double margin = nvl_shift_margin(comparison->judged);
    for (size_t i = 0; i < comparison->changes.count; i++) {
        struct nvl_change *change = &comparison->changes.items[i];
        if (change->verdict != NVL_SAME)
            continue;
        const double *typical = change->shift.typical;
        double moved = (typical[NVL_AFTER] - typical[NVL_BEFORE]) / typical[NVL_BEFORE];
        change->noise = nvl_shift_noise(&change->shift, margin);
        if (fabs(moved) > comparison->rules.threshold)
            change->verdict = fabs(moved) <= change->noise ? NVL_NOISY
                              : moved > 0                  ? NVL_SLOWER
                                                           : NVL_FASTER;
        comparison->regressions += change->verdict == NVL_SLOWER;
    }
    return 0;
}

void nvl_comparison_free(struct nvl_comparison *comparison)
{
    for (size_t i = 0; i < comparison->runs.count; i++)
        free(comparison->runs.items[i].readings.items);
    free(comparison->runs.items);
    free(comparison->changes.items);
    nvl_buffer_free(&comparison->notes);
    nvl_dict_free(&comparison->texts);
    nvl_map_free(&comparison->numbers);
}
