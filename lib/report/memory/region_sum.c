/* region_sum.c - the regions of NVTX's memory extension, by heap and name.
 *
 * Any thread may name, resize or end a region, so the events are sorted by region and time. An
 * UNNAME repeats its region's last name and size.
 */
#include "base/keyed.h"
#include "base/search.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A heap or a region, as one event describes it. */
struct block {
    const struct nvtxlite_process *process;
    const char *name;
    uint64_t id, heap, size;
    uint64_t ended; /* 0 or 1; a whole word leaves no padding to sort */
};

struct row {
    struct block largest;
    const struct block *heap; /* NULL if no event describes it */
    int64_t count, live;
    uint64_t bytes;
};

struct regions {
    struct nvl_sorter *events;
    NVL_ROWS(struct block) heaps; /* by process and id */
    struct nvl_map numbers;       /* (process and heap, name) -> row plus 1 */
    NVL_ARRAY(struct row) rows;
};

#define NO_HEAP UINT64_MAX

static int collect(void *context, const struct nvtxlite_event *event)
{
    const union nvtxlite_fields *fields = event->fields;
    bool ended = event->kind == NVTXLITE_UNNAME;
    bool is_heap = fields->object.type == NVTXLITE_OBJECT_HEAP && !ended;
    if (!is_heap && fields->object.type != NVTXLITE_OBJECT_REGION)
        return 0;
    struct block block = {event->thread->process, event->name,
                          fields->object.id,      is_heap ? NO_HEAP : fields->object.heap,
                          fields->object.size,    ended};
    struct nvl_sort_key key = {
        {block.process->index, block.id, ended ? UINT64_MAX : NVL_SORT_TIME(event->start)}};
    return nvl_sorter_add(((struct regions *)context)->events, key, &block);
}

static int add_region(struct regions *regions, struct block region)
{
    uint64_t heap = (uint64_t)region.process->index << 44 ^ region.heap;
    struct row *row =
        NVL_ARRAY_KEYED(regions->rows, &regions->numbers, heap, (uintptr_t)region.name);
    if (!row)
        return -ENOMEM;
    if (region.size >= row->largest.size)
        row->largest = region;
    row->count++;
    row->live += !region.ended;
    row->bytes += region.size;
    return 0;
}

/* The last event of each heap or region says what became of it. */
static int add_regions(struct regions *regions)
{
    struct nvl_sort_key key;
    struct block next;
    int status = 0, more = nvl_sorter_next(regions->events, &key, &next);
    while (more > 0 && !status) {
        struct block block = next;
        more = nvl_sorter_next(regions->events, &key, &next);
        if (more > 0 && !block.ended && next.process == block.process && next.id == block.id)
            continue;
        status = block.heap == NO_HEAP ? NVL_ROWS_ADD(regions->heaps, block)
                                       : add_region(regions, block);
    }
    return status ? status : more;
}

static int compare_heap(const struct block *heap, const struct block *region)
{
    return heap->process != region->process
               ? NVL_ORDER(heap->process->index, region->process->index)
               : NVL_ORDER(heap->id, region->heap);
}

static const struct block *heap_of(const struct regions *regions, const struct block *region)
{
    size_t count = regions->heaps.count;
    size_t at =
        NVL_PARTITION_POINT(i, 0, count, compare_heap(NVL_ROW(regions->heaps, i), region) < 0);
    const struct block *heap = at < count ? NVL_ROW(regions->heaps, at) : NULL;
    return heap && !compare_heap(heap, region) ? heap : NULL;
}

static int most_bytes_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    int order = NVL_ORDER(b->bytes, a->bytes);
    order = order ? order : strcmp(a->largest.name, b->largest.name);
    return order ? order : NVL_ORDER(a->largest.heap, b->largest.heap);
}

static struct nvl_cell size_cell(uint64_t size)
{
    return size > INT64_MAX ? NVL_UNKNOWN_CELL : NVL_INTEGER_CELL((int64_t)size);
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    const struct row *row = &((const struct row *)context)[index];
    cells[0] = NVL_INTEGER_CELL(row->largest.process->pid);
    cells[1] = row->heap           ? NVL_TEXT_CELL(row->heap->name)
               : row->largest.heap ? NVL_UNKNOWN_CELL
                                   : NVL_TEXT_CELL("process-wide");
    if (row->heap)
        cells[2] = size_cell(row->heap->size);
    cells[3] = NVL_TEXT_CELL(row->largest.name);
    cells[4] = NVL_INTEGER_CELL(row->count);
    cells[5] = size_cell(row->bytes);
    cells[6] = size_cell(row->largest.size);
    cells[7] = NVL_INTEGER_CELL(row->live);
}

int nvl_report_region_sum(struct nvl_report_context *report)
{
    static const struct nvl_column columns[] = {
        {"PID", NVL_IDENTIFIER, .spare = 2},
        {"Heap", NVL_TEXT},
        {"Heap Size", NVL_BYTES, .spare = 3},
        {"Region", NVL_TEXT},
        {"Count", NVL_NUMBER},
        {"Total", NVL_BYTES},
        {"Largest", NVL_BYTES, .spare = 1},
        {"Never Freed", NVL_NUMBER},
    };
    struct regions regions = {nvl_sorter_new(sizeof(struct block), NVL_ROWS_BUDGET)};
    struct nvtxlite_visitor visitor = {&regions, .event = collect,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_NAME) |
                                                NVTXLITE_KIND_BIT(NVTXLITE_UNNAME)};
    int status = regions.events ? nvtxlite_trace_scan(report->trace, &visitor) : -ENOMEM;
    if (!status)
        status = add_regions(&regions);
    for (size_t i = 0; i < regions.rows.count; i++)
        regions.rows.items[i].heap = heap_of(&regions, &regions.rows.items[i].largest);
    if (!status)
        NVL_ARRAY_SORT(regions.rows, most_bytes_first);
    struct nvl_table table = {"Memory regions",
                              "The trace has no NVTX memory regions.",
                              columns,
                              NVL_COUNT(columns),
                              regions.rows.count,
                              fill,
                              .context = regions.rows.items};
    if (!status)
        status = nvl_table_print(report, &table);
    nvl_sorter_free(regions.events);
    NVL_ROWS_FREE(regions.heaps);
    free(regions.rows.items);
    nvl_map_free(&regions.numbers);
    return status;
}
