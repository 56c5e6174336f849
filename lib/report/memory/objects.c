#include "report/memory/objects.h"
#include "base/keyed.h"

#include <errno.h>
#include <stdlib.h>

#define LEVELS (NVTXLITE_LEVEL_OTHER + 1)
#define FAULT_BIT (UINT64_C(1) << NVTXLITE_ACCESS_FAULT)

struct nvl_memory_object {
    struct nvl_block largest;
    bool tracked;
    size_t met; /* orders equals */
    uint64_t samples, faults, accesses;
    double timed, cycles; /* accesses that have a latency, and its sum */
    uint64_t levels[LEVELS];
};

int nvl_objects_add(struct nvl_objects *objects, const struct nvl_block *block,
                    const struct nvl_access *access)
{
    int64_t site = block ? nvl_sites_number(objects->sites, block->stack) : 0;
    if (site < 0)
        return -ENOMEM;
    uint64_t a = block ? (uint64_t)(site + 1) << 32 | block->range : 0;
    uint64_t b = block ? (uintptr_t)block->region : 0;
    struct nvl_memory_object *object = NVL_ARRAY_KEYED(objects->all, &objects->numbers, a, b);
    if (!object)
        return -ENOMEM;
    if (block && block->size >= object->largest.size)
        object->largest = *block;
    object->tracked = block;
    object->met = (size_t)(object - objects->all.items);
    object->samples++;
    objects->total += (double)access->weight;
    objects->sources |= UINT64_C(1) << NVL_MIN(access->source, 63);
    if (access->source == NVTXLITE_ACCESS_FAULT) {
        object->faults += access->weight;
        return 0;
    }
    object->accesses += access->weight;
    object->timed += access->latency ? (double)access->weight : 0;
    object->cycles += (double)access->latency * (double)access->weight;
    object->levels[access->level < LEVELS ? access->level : 0] += access->weight;
    return 0;
}

void nvl_fill_block_range(const struct nvtxlite_trace *trace, uint32_t range,
                          struct nvl_cell *cells)
{
    if (range == NVL_NO_RANGE)
        cells[1] = NVL_TEXT_CELL("(no range)");
    else
        nvl_fill_label(trace, range, cells);
}

enum column {
    SHARE,
    FAULTS,
    ACCESSES,
    SAMPLES,
    LATENCY,
    FIRST_LEVEL, /* and the others, in their order */
    SIZE = FIRST_LEVEL + LEVELS - 1,
    DOMAIN,
    RANGE,
    OBJECT,
    SOURCE,
    STACK,
    COLUMNS
};

static const struct nvl_column columns[COLUMNS] = {
    {"Share", NVL_PERCENT},
    {"Page Faults", NVL_NUMBER},
    {"Accesses", NVL_NUMBER},
    {"Samples", NVL_NUMBER, .spare = 6},
    {"Avg Cycles", NVL_NUMBER},
    {"L1", NVL_PERCENT, .spare = 2},
    {"Fill Buffer", NVL_PERCENT, .spare = 5},
    {"L2", NVL_PERCENT, .spare = 3},
    {"L3", NVL_PERCENT, .spare = 2},
    {"RAM", NVL_PERCENT},
    {"Remote", NVL_PERCENT, .spare = 4},
    {"Other", NVL_PERCENT, .spare = 5},
    {"Size", NVL_BYTES},
    {"Domain", NVL_TEXT, .spare = 4},
    {"Allocated In", NVL_TEXT, .spare = 1},
    {"Object", NVL_TEXT},
    {"Source", NVL_TEXT},
    {"Stack", NVL_TEXT, NVL_FOR_PROGRAMS},
};

static void fill_levels(const struct nvl_memory_object *object, struct nvl_cell *cells)
{
    double known = (double)(object->accesses - object->levels[NVTXLITE_LEVEL_UNKNOWN]);
    cells[LATENCY] =
        object->timed > 0 ? NVL_REAL_CELL(object->cycles / object->timed) : NVL_UNKNOWN_CELL;
    for (int level = 1; level < LEVELS; level++)
        cells[FIRST_LEVEL + level - 1] =
            known > 0 ? NVL_REAL_CELL(100 * (double)object->levels[level] / known)
                      : NVL_UNKNOWN_CELL;
}

static void fill(void *context, size_t row, struct nvl_cell *cells)
{
    struct nvl_objects *objects = context;
    const struct nvl_memory_object *object = &objects->all.items[row];
    uint64_t weight = object->faults + object->accesses;
    cells[SHARE] = NVL_REAL_CELL(100 * (double)weight / objects->total);
    cells[SAMPLES] = nvl_unsigned_cell(object->samples);
    if (objects->sources & FAULT_BIT) {
        cells[FAULTS] = nvl_unsigned_cell(object->faults);
        cells[FAULTS].estimated = object->faults && weight != object->samples;
    }
    if (object->accesses) {
        cells[ACCESSES] = nvl_unsigned_cell(object->accesses);
        cells[ACCESSES].estimated = true;
        fill_levels(object, cells);
    }
    if (!object->tracked) {
        cells[OBJECT] = NVL_TEXT_CELL("(in no tracked block)");
        return;
    }
    cells[SIZE] = nvl_unsigned_cell(object->largest.size);
    if (object->largest.region) {
        const char *name = object->largest.region;
        cells[OBJECT] = NVL_TEXT_CELL(*name ? name : "(unnamed region)");
        return;
    }
    nvl_fill_block_range(objects->trace, object->largest.range, cells + DOMAIN);
    nvl_sites_fill(objects->sites, object->largest.stack, cells + OBJECT);
}

/* What waited longest, where that is known. */
static int costliest_first(const void *left, const void *right)
{
    const struct nvl_memory_object *a = left, *b = right;
    int order = NVL_ORDER(b->cycles, a->cycles);
    order = order ? order : NVL_ORDER(b->faults + b->accesses, a->faults + a->accesses);
    return order ? order : NVL_ORDER(a->met, b->met);
}

int nvl_objects_print(struct nvl_objects *objects, struct nvl_report_context *report)
{
    if (!objects->all.count)
        return 0;
    bool faults = objects->sources == FAULT_BIT;
    objects->trace = report->trace;
    NVL_ARRAY_SORT(objects->all, costliest_first);
    if (faults)
        nvl_report_note(report,
                        "With no PEBS or IBS, objects are ranked by page faults: mostly first "
                        "touches of a page, which say nothing of latency or caches.");
    struct nvl_table table = {faults ? "Page faults by object" : "Sampled accesses by object",
                              NULL,
                              columns,
                              COLUMNS,
                              objects->all.count,
                              fill,
                              .context = objects};
    return nvl_table_print(report, &table);
}

void nvl_objects_free(struct nvl_objects *objects)
{
    free(objects->all.items);
    nvl_map_free(&objects->numbers);
}
