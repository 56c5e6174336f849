/* A late rank makes the others' collectives long and its own short, so the longest times belong
 * to its victims. Lateness is therefore measured as time not spent waiting. */
#include "report/ranks/stragglers.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define MATTERS 0.05 /* of a typical rank's duration */
#define TOGETHER 4   /* a collective's ends are this many times closer than its starts */

/* The greatest of something, and the row that has it. */
struct peak {
    double value;
    const struct nvl_rank_row *row;
};

struct standing {
    double late[2];        /* by its waits in ranges, and in kernels */
    struct peak spared[2]; /* likewise: the wait that is shortest against the others' */
    struct peak cause;     /* self time beyond a typical rank's */
    struct peak extra;     /* total time likewise, where that is no chance */
    double saved;          /* the most by which a total is below a typical rank's */
};

struct judge {
    const struct nvl_job *job;
    struct standing *standings; /* by a rank's index */
    double *values;             /* room for one of each rank */
    double variance[2];         /* of a typical rank's waiting, had it been by chance */
    double margin;              /* standard deviations that no rank of so many reaches by chance */
    double busiest_collective;  /* the instances on a rank of the commonest that is named as one */
};

/* The upper or lower median of the values and of `zeros` more, which are no greater. */
static double middle(double *values, size_t count, size_t zeros, bool upper)
{
    qsort(values, count, sizeof *values, nvl_order_double);
    size_t place = (count + zeros - !upper) / 2;
    return place < zeros ? 0 : values[place - zeros];
}

static void raise_peak(struct peak *peak, double value, const struct nvl_rank_row *row)
{
    if (value > peak->value)
        *peak = (struct peak){value, row};
}

/* The variance of a cell's total, were its instances drawn at random. */
static double variance_of(const struct nvl_rank_cell *cell)
{
    double count = (double)cell->count, mean = (double)cell->total / count;
    return cell->timed ? fmax(cell->squares / (double)cell->timed - mean * mean, 0) * count : 0;
}

static double typical_count(struct judge *judge, const struct nvl_rank_line *line)
{
    for (size_t i = 0; i < line->count; i++)
        judge->values[i] = (double)line->cells[i]->count;
    return middle(judge->values, line->count, 0, true);
}

static bool is_named_wait(const struct nvl_rank_line *line)
{
    double self = 0, waited = 0;
    for (size_t i = 0; i < line->count; i++) {
        self += (double)line->cells[i]->self;
        waited += (double)line->cells[i]->waited;
    }
    return line->count > 1 && waited > self / 2;
}

/* Whether ranks enter it apart and leave it together, on average. */
static bool ends_together(const struct nvl_rank_line *line)
{
    const struct nvl_rank_cell *first = line->cells[0];
    double ends[2] = {0}, starts[2] = {INFINITY, -INFINITY}; /* the least and the greatest */
    for (size_t i = 0; i < line->count; i++) {
        const struct nvl_rank_cell *cell = line->cells[i];
        if (cell->timed != first->count || cell->count != first->count)
            return false;
        double end = (double)(cell->ends - first->ends), start = end - (double)cell->total;
        ends[0] = fmin(ends[0], end);
        ends[1] = fmax(ends[1], end);
        starts[0] = fmin(starts[0], start);
        starts[1] = fmax(starts[1], start);
    }
    return TOGETHER * (ends[1] - ends[0]) < starts[1] - starts[0];
}

/* Means are compared, since a rank that has fewer instances has waited less without being late. */
static void weigh_wait(struct judge *judge, const struct nvl_rank_line *line)
{
    bool kernel = line->row->kernel;
    double count = typical_count(judge, line);
    for (size_t i = 0; i < line->count; i++)
        judge->values[i] = variance_of(line->cells[i]);
    judge->variance[kernel] += middle(judge->values, line->count, 0, true);
    for (size_t i = 0; i < line->count; i++)
        judge->values[i] = (double)line->cells[i]->self / (double)line->cells[i]->count;
    double mean = middle(judge->values, line->count, 0, true);
    for (size_t i = 0; i < line->count; i++) {
        const struct nvl_rank_cell *cell = line->cells[i];
        struct standing *standing = &judge->standings[cell->rank];
        double spared =
            (mean - (double)cell->self / (double)cell->count) * fmin(count, (double)cell->count);
        standing->late[kernel] += spared;
        raise_peak(&standing->spared[kernel], spared, line->row);
    }
}

static void weigh_work(struct judge *judge, const struct nvl_rank_line *line, bool waits)
{
    size_t lacking = judge->job->ranks.count - line->count;
    for (size_t i = 0; i < line->count; i++)
        judge->values[i] = (double)line->cells[i]->self;
    double self = middle(judge->values, line->count, lacking, false);
    for (size_t i = 0; i < line->count; i++)
        judge->values[i] = (double)line->cells[i]->total;
    double low = middle(judge->values, line->count, 0, false);
    double high = middle(judge->values, line->count, 0, true);
    double count = typical_count(judge, line);
    for (size_t i = 0; i < line->count; i++) {
        const struct nvl_rank_cell *cell = line->cells[i];
        struct standing *standing = &judge->standings[cell->rank];
        standing->saved = fmax(standing->saved, high - (double)cell->total);
        if (waits)
            continue;
        raise_peak(&standing->cause, (double)cell->self - self, line->row);
        double extra = (double)cell->total - low;
        if (!lacking && (double)cell->count == count && cell->count == line->cells[0]->count &&
            extra > judge->margin * sqrt(variance_of(cell)))
            raise_peak(&standing->extra, extra, line->row);
    }
}

static void weigh_lines(struct judge *judge, struct nvl_stragglers *result)
{
    const struct nvl_rank_line *lines = judge->job->lines.items;
    size_t count = judge->job->lines.count;
    for (const struct nvl_rank_line *line = lines; line < lines + count; line++)
        if (is_named_wait(line))
            judge->busiest_collective = fmax(judge->busiest_collective, typical_count(judge, line));
    for (const struct nvl_rank_line *line = lines; line < lines + count; line++) {
        /* Work that merely makes up for other work ends together too, so names count for more. */
        bool waits =
            is_named_wait(line) ||
            ((double)line->cells[0]->count > judge->busiest_collective && ends_together(line));
        result->saw_waiting |= waits;
        if (waits)
            weigh_wait(judge, line);
        weigh_work(judge, line, waits);
    }
}

static int add(struct nvl_stragglers *result, const struct judge *judge, uint32_t rank, double late,
               const struct nvl_rank_row *waited)
{
    struct nvl_straggler *straggler = NVL_ARRAY_PUSH(result->all);
    if (!straggler)
        return -ENOMEM;
    struct peak cause = judge->standings[rank].cause;
    *straggler = (struct nvl_straggler){&judge->job->totals->ranks.items[rank], late, waited,
                                        cause.value > late / 4 ? cause.row : NULL, cause.value};
    return 0;
}

static int find_by_waits(struct judge *judge, bool kernel, struct nvl_stragglers *result)
{
    const uint32_t *ranks = judge->job->ranks.items;
    size_t count = judge->job->ranks.count;
    for (size_t i = 0; i < count; i++)
        judge->values[i] = judge->standings[ranks[i]].late[kernel];
    double typical = middle(judge->values, count, 0, false);
    double least = fmax(MATTERS * result->duration, judge->margin * sqrt(judge->variance[kernel]));
    int status = 0;
    for (size_t i = 0; i < count && !status; i++) {
        struct standing *standing = &judge->standings[ranks[i]];
        standing->late[kernel] -= typical;
        if (standing->late[kernel] > least && standing->spared[kernel].row)
            status =
                add(result, judge, ranks[i], standing->late[kernel], standing->spared[kernel].row);
    }
    return status;
}

/* Where the waiting is in no range: time that is neither made up for nor spent waiting. */
static int find_by_work(struct judge *judge, struct nvl_stragglers *result)
{
    int status = 0;
    for (size_t i = 0; i < judge->job->ranks.count && !status; i++) {
        uint32_t rank = judge->job->ranks.items[i];
        const struct standing *standing = &judge->standings[rank];
        double extra = standing->extra.value, waited = -fmin(standing->late[0], standing->late[1]);
        if (extra > MATTERS * result->duration && extra > 2 * fmax(standing->saved, waited))
            status = add(result, judge, rank, extra, NULL);
    }
    return status;
}

static int latest_first(const void *left, const void *right)
{
    const struct nvl_straggler *a = left, *b = right;
    return a->late != b->late ? NVL_ORDER(b->late, a->late)
                              : NVL_ORDER(a->rank->rank, b->rank->rank);
}

int nvl_stragglers_find(const struct nvl_job *job, struct nvl_stragglers *result)
{
    size_t count = job->ranks.count;
    if (count < 2)
        return 0;
    struct judge judge = {job, calloc(job->totals->ranks.count, sizeof *judge.standings),
                          calloc(count, sizeof *judge.values),
                          .margin = sqrt(2 * log((double)count)) + 2};
    int status = judge.standings && judge.values ? 0 : -ENOMEM;
    if (!status) {
        for (size_t i = 0; i < count; i++) {
            const struct nvl_rank *rank = &job->totals->ranks.items[job->ranks.items[i]];
            judge.values[i] = (double)((__int128_t)rank->last - rank->first);
        }
        result->duration = middle(judge.values, count, 0, false);
        weigh_lines(&judge, result);
        /* Where collectives are kernels, their calls only queue them. */
        status = find_by_waits(&judge, true, result);
    }
    if (!status && !result->all.count)
        status = find_by_waits(&judge, false, result);
    if (!status && !result->all.count)
        status = find_by_work(&judge, result);
    NVL_ARRAY_SORT(result->all, latest_first);
    free(judge.standings);
    free(judge.values);
    return status;
}
