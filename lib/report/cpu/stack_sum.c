/* stack_sum.c - each range and mark, by the call stack that made it. */
#include "report/report.h"

#include "base/dict.h"
#include "base/keyed.h"
#include "base/map.h"
#include "base/units.h"
#include "stats/distribution.h"
#include "symbols/symbolizer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    FRAMES_FOR_PEOPLE = 12
};

/* Stacks that read the same are one, whichever process or copy of the code they came from. */
struct stack {
    const char *text;   /* a frame on each line; NULL when none was stored */
    const char *stored; /* one of its stored forms */
};

struct row {
    uint32_t label, stack;
    uint8_t kind;
    int64_t count, time, self;
};

/* For people, a row is followed by its frames. */
struct line {
    const struct row *row;
    int frame; /* -1 for the row itself */
    int more;  /* frames left out from here on, or 0 */
};

struct sum {
    struct nvtxlite_trace *trace;
    struct nvl_symbolizer *symbolizer;
    struct nvl_dict texts;          /* numbered like `stacks`, less one */
    struct nvl_map stack_of;        /* address of stored text -> index + 1 */
    struct nvl_map row_of;          /* label and kind, stack -> index + 1 */
    NVL_ARRAY(struct stack) stacks; /* the first stands for none */
    NVL_ARRAY(struct row) rows;
    NVL_ARRAY(struct line) lines;
    struct nvl_buffer name, source;
    uint64_t without_stack;
};

/* Returns an index in `stacks`, or -ENOMEM. The reader's text lasts as long as the trace. */
static int64_t find_stack(struct sum *sum, const char *stored)
{
    int64_t index = (int64_t)nvl_map_get(&sum->stack_of, (uintptr_t)stored, 0) - 1;
    if (!stored || index >= 0)
        return NVL_MAX(index, 0);
    struct nvl_call_stack frames;
    if (nvl_symbolize(sum->symbolizer, stored, &frames) == -ENOMEM)
        return -ENOMEM;
    index = 0;
    if (frames.count) {
        nvl_buffer_clear(&sum->name);
        nvl_stack_spell(&sum->name, &frames);
        index = sum->name.failed ? -1
                                 : nvl_dict_add(&sum->texts, 0, sum->name.data, sum->name.size) + 1;
        struct stack *stack = index > 0 ? NVL_ARRAY_AT(sum->stacks, index) : NULL;
        if (!stack)
            return -ENOMEM;
        *stack = (struct stack){nvl_dict_text(&sum->texts, (size_t)index - 1), stored};
    }
    return nvl_map_put(&sum->stack_of, (uintptr_t)stored, 0, (uint64_t)index + 1) ? -ENOMEM : index;
}

static int add(struct sum *sum, const struct nvtxlite_event *event, int64_t self)
{
    int64_t stack = find_stack(sum, event->fields->range.stack);
    if (stack < 0)
        return -ENOMEM;
    uint64_t key = (uint64_t)event->label << 8 | event->kind;
    struct row *row = NVL_ARRAY_KEYED(sum->rows, &sum->row_of, key, (uint64_t)stack);
    if (!row)
        return -ENOMEM;
    if (!row->count)
        *row = (struct row){event->label, (uint32_t)stack, event->kind};
    row->count++;
    row->time = nvl_add_capped(row->time, event->end - event->start);
    row->self = nvl_add_capped(row->self, self);
    sum->without_stack += !stack;
    return 0;
}

static int leave(void *sum, struct nvtxlite_range *range)
{
    return range->state == NVTXLITE_RANGE_CLOSED ? add(sum, &range->event, range->self) : 0;
}

static int mark(void *sum, const struct nvtxlite_event *event)
{
    return add(sum, event, 0);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->time != b->time)
        return NVL_ORDER(b->time, a->time);
    if (a->count != b->count)
        return NVL_ORDER(b->count, a->count);
    if (a->label != b->label)
        return NVL_ORDER(a->label, b->label);
    return NVL_ORDER(a->stack, b->stack);
}

enum column {
    TOTAL,
    SELF,
    INSTANCES,
    AVERAGE,
    STYLE,
    DOMAIN,
    RANGE,
    STACK,
    SOURCE,
    COLUMNS
};

static const struct nvl_column columns[COLUMNS] = {
    [TOTAL] = {"Total Time", NVL_TIME},
    [SELF] = {"Self Time", NVL_TIME, .spare = 2},
    [INSTANCES] = {"Instances", NVL_NUMBER},
    [AVERAGE] = {"Avg", NVL_TIME, .spare = 1},
    [STYLE] = {"Style", NVL_TEXT, NVL_FOR_PROGRAMS},
    [DOMAIN] = {"Domain", NVL_TEXT},
    [RANGE] = {"Range", NVL_TEXT},
    [STACK] = {"Stack", NVL_TEXT, NVL_FOR_PROGRAMS},
    [SOURCE] = {"Source", NVL_TEXT, NVL_FOR_PEOPLE},
};

static void fill_row(const struct sum *sum, const struct row *row, struct nvl_cell *cells)
{
    if (row->kind != NVTXLITE_MARK) {
        cells[TOTAL] = NVL_INTEGER_CELL(row->time);
        cells[SELF] = NVL_INTEGER_CELL(row->self);
        cells[AVERAGE] = NVL_REAL_CELL((double)row->time / (double)row->count);
    }
    cells[INSTANCES] = NVL_INTEGER_CELL(row->count);
    cells[STYLE] = NVL_TEXT_CELL(row->kind == NVTXLITE_PUSH    ? "PushPop"
                                 : row->kind == NVTXLITE_START ? "StartEnd"
                                                               : "Mark");
    nvl_fill_label(sum->trace, row->label, cells + DOMAIN);
    if (row->stack)
        cells[STACK] = NVL_TEXT_CELL(sum->stacks.items[row->stack].text);
    else
        cells[STACK] = cells[SOURCE] = NVL_UNKNOWN_CELL;
}

static void fill_for_programs(void *context, size_t index, struct nvl_cell *cells)
{
    const struct sum *sum = context;
    fill_row(sum, &sum->rows.items[index], cells);
}

static struct nvl_cell text_cell(const struct nvl_buffer *text)
{
    if (text->failed)
        return NVL_UNKNOWN_CELL;
    return text->size ? NVL_TEXT_CELL((const char *)text->data) : (struct nvl_cell){0};
}

static void fill_for_people(void *context, size_t index, struct nvl_cell *cells)
{
    struct sum *sum = context;
    const struct line *line = &sum->lines.items[index];
    struct nvl_call_stack stack;
    if (line->frame < 0) {
        fill_row(sum, line->row, cells);
        return;
    }
    nvl_buffer_clear(&sum->name);
    nvl_buffer_clear(&sum->source);
    if (nvl_symbolize(sum->symbolizer, sum->stacks.items[line->row->stack].stored, &stack)) {
        sum->name.failed = true;
    } else if (line->more) {
        nvl_buffer_printf(&sum->name, "... %s%d more", stack.truncated ? "over " : "", line->more);
    } else if ((size_t)line->frame == stack.count) {
        nvl_buffer_printf(&sum->name, "...");
    } else {
        const struct nvl_frame *frame = &stack.frames[line->frame];
        nvl_frame_name(&sum->name, frame);
        if (frame->file)
            nvl_buffer_printf(&sum->source, "%s:%u", basename(frame->file), frame->line);
        else if (frame->function)
            nvl_buffer_printf(&sum->source, "%s", basename(frame->module));
    }
    cells[RANGE] = text_cell(&sum->name);
    cells[RANGE].depth = 1;
    cells[SOURCE] = text_cell(&sum->source);
}

/* What called main() is the same for every stack. */
static int interesting_frames(const struct nvl_call_stack *stack)
{
    if (stack->truncated)
        return (int)stack->count + 1;
    for (size_t i = stack->count; i > 0; i--)
        if (stack->frames[i - 1].function && !strcmp(stack->frames[i - 1].function, "main"))
            return (int)i;
    return (int)stack->count;
}

static int add_lines(struct sum *sum, const struct row *row)
{
    struct nvl_call_stack stack = {0};
    if (row->stack && nvl_symbolize(sum->symbolizer, sum->stacks.items[row->stack].stored, &stack))
        return -ENOMEM;
    int count = interesting_frames(&stack);
    for (int frame = -1; frame < count && frame <= FRAMES_FOR_PEOPLE; frame++) {
        struct line *line = NVL_ARRAY_PUSH(sum->lines);
        if (!line)
            return -ENOMEM;
        *line = (struct line){row, frame};
        if (frame == FRAMES_FOR_PEOPLE && count > frame + 1)
            line->more = count - stack.truncated - frame;
    }
    return 0;
}

static int print(struct nvl_report_context *report, struct sum *sum)
{
    if (!nvl_dict_count(&sum->texts))
        sum->rows.count = 0;
    NVL_ARRAY_SORT(sum->rows, compare_rows);
    bool people = nvl_is_human_format(report);
    for (size_t i = 0; people && i < sum->rows.count; i++)
        if (add_lines(sum, &sum->rows.items[i]))
            return -ENOMEM;
    if (sum->rows.count && sum->without_stack)
        nvl_report_note(report, "The call stack is unknown for %s.",
                        nvl_format_count(sum->without_stack, "event", "events").text);
    nvl_report_note_symbols(report, sum->symbolizer);
    return nvl_table_print(report, &(struct nvl_table){
                                       .title = "Ranges and marks by call stack",
                                       .if_empty = "No call stacks; record with --stacks.",
                                       .columns = columns,
                                       .column_count = COLUMNS,
                                       .row_count = people ? sum->lines.count : sum->rows.count,
                                       .fill = people ? fill_for_people : fill_for_programs,
                                       .context = sum,
                                       .has_details = true,
                                   });
}

int nvl_report_stack_sum(struct nvl_report_context *report)
{
    struct sum sum = {.trace = report->trace, .symbolizer = nvl_symbolizer_new()};
    struct nvtxlite_visitor visitor = {&sum, NULL, leave, mark, NVTXLITE_KIND_BIT(NVTXLITE_MARK)};
    int status = sum.symbolizer ? nvl_scan_filtered(&report->filter, &visitor, NULL) : -ENOMEM;
    if (!status)
        status = print(report, &sum);
    nvl_symbolizer_free(sum.symbolizer);
    nvl_dict_free(&sum.texts);
    nvl_map_free(&sum.stack_of);
    nvl_map_free(&sum.row_of);
    free(sum.stacks.items);
    free(sum.rows.items);
    free(sum.lines.items);
    nvl_buffer_free(&sum.name);
    nvl_buffer_free(&sum.source);
    return status;
}
