/* ranks.c - each range and kernel across the ranks of a job, and its stragglers. */
#include "base/rank_list.h"
#include "report/partial/merge.h"
#include "report/ranks/stragglers.h"
#include "report/report.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

struct sheet {
    struct nvl_job job;
    bool ranked;                                   /* else processes stand in for ranks */
    NVL_ARRAY(const struct nvl_rank_cell *) cells; /* of the lines */
    struct nvl_stragglers stragglers;
    struct nvl_buffer texts[2];
};

static bool is_compared(const struct sheet *sheet, const struct nvl_rank *rank)
{
    return rank->first <= rank->last && (rank->rank >= 0) == sheet->ranked;
}

static int64_t number_of(const struct nvl_rank *rank)
{
    return rank->rank >= 0 ? rank->rank : rank->pid;
}

static int by_row_and_total(const void *left, const void *right, void *ranks)
{
    const struct nvl_rank_cell *a = *(const struct nvl_rank_cell *const *)left;
    const struct nvl_rank_cell *b = *(const struct nvl_rank_cell *const *)right;
    if (a->row != b->row)
        return NVL_ORDER(a->row, b->row);
    const struct nvl_rank *all = ranks;
    return a->total != b->total ? NVL_ORDER(a->total, b->total)
                                : NVL_ORDER(number_of(&all[a->rank]), number_of(&all[b->rank]));
}

static int64_t greatest(const struct nvl_rank_line *line)
{
    return line->cells[line->count - 1]->total;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct nvl_rank_line *a = left, *b = right;
    if (a->row->kernel != b->row->kernel)
        return NVL_ORDER(a->row->kernel, b->row->kernel);
    if (greatest(a) != greatest(b))
        return NVL_ORDER(greatest(b), greatest(a));
    int order = strcmp(a->row->name, b->row->name);
    return order ? order : strcmp(a->row->domain, b->row->domain);
}

static int arrange(struct sheet *sheet)
{
    const struct nvl_rank_totals *totals = sheet->job.totals;
    const struct nvl_rank *ranks = totals->ranks.items;
    for (size_t i = 0; i < totals->ranks.count; i++)
        sheet->ranked |= ranks[i].rank >= 0 && ranks[i].first <= ranks[i].last;
    for (uint32_t i = 0; i < totals->ranks.count; i++)
        if (is_compared(sheet, &ranks[i]) && NVL_ARRAY_ADD(sheet->job.ranks, i))
            return -ENOMEM;
    for (size_t i = 0; i < totals->cells.count; i++) {
        const struct nvl_rank_cell *cell = &totals->cells.items[i];
        if (is_compared(sheet, &ranks[cell->rank]) && NVL_ARRAY_ADD(sheet->cells, cell))
            return -ENOMEM;
    }
    const struct nvl_rank_cell **cells = sheet->cells.items;
    if (cells)
        qsort_r(cells, sheet->cells.count, sizeof(void *), by_row_and_total, (void *)ranks);
    for (size_t first = 0, end = 0; cells && first < sheet->cells.count; first = end) {
        while (end < sheet->cells.count && cells[end]->row == cells[first]->row)
            end++;
        if (NVL_ARRAY_ADD(sheet->job.lines,
                          (struct nvl_rank_line){&totals->rows.items[cells[first]->row],
                                                 cells + first, end - first}))
            return -ENOMEM;
    }
    NVL_ARRAY_SORT(sheet->job.lines, heaviest_first);
    return 0;
}

/* Lasts until that slot is used again. */
static const char *label(struct sheet *sheet, int slot, const struct nvl_rank_row *row)
{
    struct nvl_buffer *text = &sheet->texts[slot];
    if (!*row->domain)
        return row->name;
    nvl_buffer_clear(text);
    nvl_buffer_printf(text, "%s:%s", row->domain, row->name);
    return text->failed ? row->name : (char *)text->data;
}

static void fill_line(void *context, size_t index, struct nvl_cell *cells)
{
    struct sheet *sheet = context;
    const struct nvl_rank_line *line = &sheet->job.lines.items[index];
    const struct nvl_rank *ranks = sheet->job.totals->ranks.items;
    const struct nvl_rank_cell *least = line->cells[0], *most = line->cells[line->count - 1];
    double sum = 0;
    __int128_t instances = 0;
    for (size_t i = 0; i < line->count; i++) {
        sum += (double)line->cells[i]->total;
        instances += line->cells[i]->count;
    }
    int64_t low = line->cells[(line->count - 1) / 2]->total;
    int64_t high = line->cells[line->count / 2]->total;
    cells[0] = NVL_TEXT_CELL(label(sheet, 0, line->row));
    cells[1] = NVL_TEXT_CELL(line->row->kernel ? "kernel" : "range");
    cells[2] = NVL_INTEGER_CELL((int64_t)line->count);
    cells[3] = NVL_INTEGER_CELL((int64_t)NVL_MIN(instances, INT64_MAX));
    cells[4] = NVL_INTEGER_CELL(least->total);
    cells[5] = NVL_REAL_CELL(((double)low + (double)high) / 2);
    cells[6] = NVL_INTEGER_CELL(most->total);
    if (line->count < 2)
        return;
    cells[7] =
        NVL_REAL_CELL(sum > 0 ? 100 * ((double)most->total * (double)line->count / sum - 1) : 0);
    cells[8] = NVL_INTEGER_CELL(number_of(&ranks[least->rank]));
    cells[9] = NVL_INTEGER_CELL(number_of(&ranks[most->rank]));
}

static int64_t weigh_line(void *context, size_t index)
{
    return greatest(&((struct sheet *)context)->job.lines.items[index]);
}

static int print_lines(struct nvl_report_context *report, struct sheet *sheet)
{
    size_t count = sheet->job.lines.count;
    bool kernels = count && sheet->job.lines.items[count - 1].row->kernel;
    const struct nvl_column columns[] = {
        {"Name", NVL_TEXT},
        {"Kind", NVL_TEXT, kernels ? NVL_FOR_ALL : NVL_FOR_PROGRAMS, 4},
        {sheet->ranked ? "Ranks" : "Processes", NVL_NUMBER, .spare = 2},
        {"Instances", NVL_NUMBER, .spare = 3},
        {"Min", NVL_TIME},
        {"Median", NVL_TIME},
        {"Max", NVL_TIME},
        {"Imbalance", NVL_PERCENT},
        {sheet->ranked ? "Min Rank" : "Min PID", NVL_IDENTIFIER, .spare = 1},
        {sheet->ranked ? "Max Rank" : "Max PID", NVL_IDENTIFIER},
    };
    struct nvl_table table = {sheet->ranked ? "Total time on each rank"
                                            : "Total time in each process",
                              "The trace has no finished ranges and no kernels.",
                              columns,
                              NVL_COUNT(columns),
                              count,
                              fill_line,
                              weigh_line,
                              sheet};
    return nvl_table_print(report, &table);
}

static void fill_straggler(void *context, size_t index, struct nvl_cell *cells)
{
    struct sheet *sheet = context;
    const struct nvl_straggler *straggler = &sheet->stragglers.all.items[index];
    cells[0] = NVL_INTEGER_CELL(number_of(straggler->rank));
    if (*straggler->rank->host)
        cells[1] = NVL_TEXT_CELL(straggler->rank->host);
    cells[2] = NVL_REAL_CELL(straggler->late);
    if (sheet->stragglers.duration > 0)
        cells[3] = NVL_REAL_CELL(100 * straggler->late / sheet->stragglers.duration);
    if (straggler->waited)
        cells[4] = NVL_TEXT_CELL(label(sheet, 0, straggler->waited));
    if (straggler->cause) {
        cells[5] = NVL_TEXT_CELL(label(sheet, 1, straggler->cause));
        cells[6] = NVL_REAL_CELL(straggler->excess);
    }
}

static int print_stragglers(struct nvl_report_context *report, struct sheet *sheet)
{
    const struct nvl_column columns[] = {
        {sheet->ranked ? "Rank" : "PID", NVL_IDENTIFIER},
        {"Host", NVL_TEXT, .spare = 1},
        {"Late By", NVL_TIME},
        {"Of the Run", NVL_PERCENT, .spare = 2},
        {"Others Wait In", NVL_TEXT},
        {"Slower In", NVL_TEXT},
        {"Slower By", NVL_TIME, .spare = 3},
    };
    struct nvl_table table = {"Stragglers",
                              NULL,
                              columns,
                              NVL_COUNT(columns),
                              sheet->stragglers.all.count,
                              fill_straggler,
                              .context = sheet,
                              .fixed = true};
    return table.row_count ? nvl_table_print(report, &table) : 0;
}

static void note_verdict(struct nvl_report_context *report, struct sheet *sheet)
{
    const struct nvl_stragglers *stragglers = &sheet->stragglers;
    const char *noun = sheet->ranked ? "rank" : "process";
    if (stragglers->all.count) {
        const struct nvl_straggler *worst = stragglers->all.items;
        nvl_report_note(report, "The %sstraggler is %s %" PRId64 ": %s %s %s '%s'.",
                        stragglers->all.count > 1 ? "worst " : "", noun, number_of(worst->rank),
                        worst->waited ? "the others wait" : "it takes",
                        nvl_format_time(worst->late).text,
                        worst->waited ? "for it, most of all in" : "longer, most of all in",
                        worst->waited  ? label(sheet, 0, worst->waited)
                        : worst->cause ? label(sheet, 0, worst->cause)
                                       : "no one range");
    } else if (sheet->job.ranks.count > 1) {
        nvl_report_note(
            report, "No straggler: no %s is steadily behind the others by 5%% of the run.%s", noun,
            stragglers->saw_waiting
                ? ""
                : " No collective was recognised, so waiting may have passed for work; "
                  "put a range with 'barrier' or 'allreduce' in its name round each.");
    }
}

static int note_list(struct nvl_report_context *report, struct nvl_rank_list *list,
                     const char *before, const char *after)
{
    struct nvl_buffer text = {0};
    nvl_rank_list_print(list, &text);
    if (text.size)
        nvl_report_note(report, "%s: %s%s", before, (char *)text.data, after);
    int status = text.failed ? -ENOMEM : 0;
    nvl_buffer_free(&text);
    nvl_rank_list_free(list);
    return status;
}

static int note_ranks(struct nvl_report_context *report, const struct sheet *sheet)
{
    const struct nvl_rank_totals *totals = sheet->job.totals;
    struct nvl_rank_list present = {0}, missing = {0}, idle = {0}, repeated = {0}, others = {0};
    struct nvl_rank_list killed = {0};
    int64_t size = 0, least = INT64_MAX;
    for (size_t i = 0; i < totals->ranks.count; i++) {
        const struct nvl_rank *rank = &totals->ranks.items[i];
        struct nvl_rank_span own = {number_of(rank), number_of(rank), rank->rank < 0};
        if (rank->rank >= 0)
            nvl_rank_list_add(&present, own);
        if (!is_compared(sheet, rank))
            nvl_rank_list_add(rank->rank < 0 ? &others : &idle, own);
        if (rank->killed)
            nvl_rank_list_add(&killed, own);
        if (rank->files > 1)
            nvl_rank_list_add(&repeated, own);
        if (rank->job_size > 0 && is_compared(sheet, rank)) {
            size = NVL_MAX(size, rank->job_size);
            least = NVL_MIN(least, rank->job_size);
        }
    }
    nvl_rank_list_complement(&present, size, &missing);
    nvl_rank_list_free(&present);
    char whole[64] = ".";
    if (size)
        snprintf(whole, sizeof whole, ", of a job of %" PRId64 ".", size);
    int status = note_list(report, &missing, "Missing", whole);
    status |= note_list(report, &killed, "With a process that was killed", "; see -r postmortem.");
    status |= note_list(report, &idle, "Left out, with no finished range or kernel", ".");
    status |= note_list(report, &others, "Left out, with no rank", ".");
    status |= note_list(report, &repeated, "In several files, which are added up",
                        ". Name the files of one run only.");
    if (least < size)
        nvl_report_note(report,
                        "These ranks are of jobs of %" PRId64 " and of %" PRId64
                        "; remove the files of an earlier run.",
                        least, size);
    if (!sheet->ranked && sheet->job.ranks.count)
        nvl_report_note(report, "No process has a rank, so processes are compared.");
    return status ? -ENOMEM : 0;
}

/* The result does not depend on the order in which the totals were added up. */
static int print(struct nvl_report_context *report, const struct nvl_rank_totals *totals)
{
    struct sheet sheet = {{totals}};
    int status = arrange(&sheet);
    if (!status && !(status = nvl_stragglers_find(&sheet.job, &sheet.stragglers)) &&
        !(status = print_lines(report, &sheet)) && !(status = print_stragglers(report, &sheet))) {
        note_verdict(report, &sheet);
        status = note_ranks(report, &sheet);
    }
    if (totals->unfinished)
        nvl_report_note(report, "Not counted: %s.",
                        nvl_format_count((uint64_t)totals->unfinished, "range that did not finish",
                                         "ranges that did not finish")
                            .text);
    if (totals->unattributed)
        nvl_report_note(report, "Not counted: what --keep let go from a file of several ranks.");
    free(sheet.job.ranks.items);
    free(sheet.job.lines.items);
    free(sheet.cells.items);
    free(sheet.stragglers.all.items);
    nvl_buffer_free(&sheet.texts[0]);
    nvl_buffer_free(&sheet.texts[1]);
    return status;
}

int nvl_report_ranks(struct nvl_report_context *report)
{
    struct nvl_rank_totals totals = {0};
    struct nvl_sharing sharing = report->filter.sharing;
    int status = sharing.from ? nvl_ranks_restore(&totals, sharing.from)
                              : nvl_rank_totals_gather(&totals, &report->filter);
    if (!status)
        status = sharing.into ? nvl_ranks_save(&totals, sharing.into) : print(report, &totals);
    nvl_rank_totals_free(&totals);
    return status;
}
