/* region_sum.c - the regions of NVTX's memory extension, by heap and name.
 *
 * An UNNAME repeats its region's last name and size. A region is told of by any thread, in no
 * order, so one scan counts those that ended and a second finds the rest.
 */
#include "base/keyed.h"
#include "base/map.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A heap, or what is known of a region. */
struct block {
    const struct nvtxlite_process *process;
    const char *name;
    uint64_t heap, size;
    int64_t time;
};

struct row {
    struct block largest;
    const struct block *heap; /* NULL if no event describes it */
    int64_t count, live;
    uint64_t bytes;
};

struct regions {
    struct nvl_map ended;   /* (process, id / 64) -> a bit for each id */
    struct nvl_map blocks;  /* (process, id) -> struct block, for heaps and for live regions */
    struct nvl_map numbers; /* (process and heap, name) -> row plus 1 */
    NVL_ARRAY(struct row) rows;
};

#define NO_HEAP UINT64_MAX

static struct block block_of(const struct nvtxlite_event *event)
{
    bool is_heap = event->fields->object.type == NVTXLITE_OBJECT_HEAP;
    return (struct block){event->thread->process, event->name,
                          is_heap ? NO_HEAP : event->fields->object.heap,
                          event->fields->object.size, event->start};
}

static int add_region(struct regions *regions, struct block region, bool live)
{
    uint64_t heap = (uint64_t)region.process->index << 44 ^ region.heap;
    struct row *row =
        NVL_ARRAY_KEYED(regions->rows, &regions->numbers, heap, (uintptr_t)region.name);
    if (!row)
        return -ENOMEM;
    if (region.size >= row->largest.size)
        row->largest = region;
    row->count++;
    row->live += live;
    row->bytes += region.size;
    return 0;
}

static int add_ended(void *context, const struct nvtxlite_event *event)
{
    struct regions *regions = context;
    if (event->fields->object.type != NVTXLITE_OBJECT_REGION)
        return 0;
    uint64_t process = event->thread->process->index, id = event->fields->object.id;
    uint64_t bits = nvl_map_get(&regions->ended, process, id / 64) | UINT64_C(1) << id % 64;
    int status = nvl_map_put(&regions->ended, process, id / 64, bits);
    return status ? status : add_region(regions, block_of(event), false);
}

static int keep_latest(void *context, const struct nvtxlite_event *event)
{
    struct regions *regions = context;
    uint64_t type = event->fields->object.type, id = event->fields->object.id;
    uint64_t process = event->thread->process->index;
    if ((type != NVTXLITE_OBJECT_HEAP && type != NVTXLITE_OBJECT_REGION) ||
        nvl_map_get(&regions->ended, process, id / 64) >> id % 64 & 1)
        return 0;
    struct block *block = nvl_map_pointer(&regions->blocks, process, id);
    if (!block && (!(block = calloc(1, sizeof *block)) ||
                   nvl_map_put(&regions->blocks, process, id, (uintptr_t)block))) {
        free(block);
        return -ENOMEM;
    }
    if (!block->name || event->start >= block->time)
        *block = block_of(event);
    return 0; // NOLINT(clang-analyzer-unix.Malloc): the map holds it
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
    struct regions regions = {0};
    const struct nvtxlite_visitor scans[] = {
        {&regions, .event = add_ended, .kinds = NVTXLITE_KIND_BIT(NVTXLITE_UNNAME)},
        {&regions, .event = keep_latest, .kinds = NVTXLITE_KIND_BIT(NVTXLITE_NAME)},
    };
    int status = 0;
    for (size_t i = 0; i < NVL_COUNT(scans) && !status; i++)
        status = nvtxlite_trace_scan(report->trace, &scans[i]);
    for (size_t i = 0; i < regions.blocks.capacity && !status; i++) {
        const struct block *block = regions.blocks.slots[i].pointer;
        if (block && block->heap != NO_HEAP)
            status = add_region(&regions, *block, true);
    }
    for (size_t i = 0; i < regions.rows.count && !status; i++) {
        struct row *row = &regions.rows.items[i];
        row->heap =
            nvl_map_pointer(&regions.blocks, row->largest.process->index, row->largest.heap);
    }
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
    for (size_t i = 0; i < regions.blocks.capacity; i++)
        free(regions.blocks.slots[i].pointer);
    free(regions.rows.items);
    nvl_map_free(&regions.ended);
    nvl_map_free(&regions.blocks);
    nvl_map_free(&regions.numbers);
    return status;
}
