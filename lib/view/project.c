/* project.c - showing a range on each stream, from the start of the first work that it launched
 * there to the end of the last.
 *
 * A thread's launches are read once, in time order, beside a reader for each lane of its ranges.
 */
#include "view/store.h"

#include "base/map.h"
#include "export/timeline/timeline.h"

#include <errno.h>
#include <stdlib.h>

/* Projections of one depth overlap only where a stream's work does, or runs out of order. */
#define MAX_OVERLAP 16

struct extent {
    uint32_t stream; /* its row */
    int64_t start, end;
};

struct source {
    struct nvl_lane_reader reader;
    uint32_t lane;
    bool valid;                       /* the reader has a slice */
    NVL_ARRAY(struct extent) extents; /* of that slice */
};

struct projector {
    struct nvl_store *store;
    NVL_ARRAY(struct source) calls, ranges;
    struct nvl_map rows;  /* (row of ranges, stream) to the row of projections, plus 1 */
    struct nvl_map lanes; /* (that row, rank) to the lane, plus 1 */
};

static uint32_t projected_row(struct projector *projector, uint32_t ranges, uint32_t stream)
{
    struct nvl_store *store = projector->store;
    uint64_t known = nvl_map_get(&projector->rows, ranges, stream);
    if (!known) {
        struct nvl_store_row row = {NVL_ROW_KIND_PROJECTED, store->rows.items[ranges].name,
                                    stream + 1, store->rows.items[stream].order};
        known = 1 + nvl_store_add_row(store, row);
        nvl_store_fail(store, nvl_map_put(&projector->rows, ranges, stream, known));
    }
    return (uint32_t)known - 1;
}

static void place(struct projector *projector, const struct source *range,
                  const struct extent *extent)
{
    struct nvl_store *store = projector->store;
    const struct nvl_slice *slice = &range->reader.slice;
    uint32_t row = projected_row(projector, range->reader.lane->row, extent->stream);
    int64_t first = range->reader.lane->rank * MAX_OVERLAP;
    for (int64_t rank = first; rank < first + MAX_OVERLAP && !store->status; rank++) {
        uint64_t known = nvl_map_get(&projector->lanes, row, rank);
        if (!known) {
            known = 1 + nvl_store_add_lane(store, row, rank);
            nvl_store_fail(store, nvl_map_put(&projector->lanes, row, rank, known));
        }
        uint32_t lane = (uint32_t)known - 1;
        if (store->status || store->lanes.items[lane]->end > extent->start)
            continue;
        uint8_t extra[32], *end = nvl_put_varint(extra, NVL_ARROWS_ARRIVE + 1);
        end = nvl_put_varint(nvl_put_varint(end, store->arrows), 1);
        nvl_store_set_arrow(
            store, store->arrows, false,
            &(struct nvl_slice_place){range->lane, range->reader.index, slice->start, slice->end});
        nvl_store_append(
            store, lane,
            &(struct nvl_slice){extent->start, extent->end, slice->style, {extra, end}});
        return;
    }
    store->unprojected++;
}

static void advance(struct projector *projector, struct source *source)
{
    for (size_t i = 0; i < source->extents.count; i++)
        place(projector, source, &source->extents.items[i]);
    source->extents.count = 0;
    int more = nvl_lane_next(&source->reader);
    nvl_store_fail(projector->store, NVL_MIN(more, 0));
    source->valid = more > 0;
}

static void extend(struct nvl_store *store, struct source *range,
                   const struct nvl_slice_place *work)
{
    uint32_t stream = store->lanes.items[work->lane]->row;
    for (size_t i = 0; i < range->extents.count; i++) {
        struct extent *extent = &range->extents.items[i];
        if (extent->stream == stream) {
            extent->start = NVL_MIN(extent->start, work->start);
            extent->end = NVL_MAX(extent->end, work->end);
            return;
        }
    }
    nvl_store_fail(store, NVL_ARRAY_ADD(range->extents, {stream, work->start, work->end}));
}

static void take_call(struct projector *projector, const struct nvl_slice *call)
{
    struct nvl_store *store = projector->store;
    struct nvl_cursor extra = call->extra;
    if (!nvl_cursor_varint(&extra))
        return;
    uint64_t first = nvl_cursor_varint(&extra), count = nvl_cursor_varint(&extra);
    for (uint64_t arrow = first; arrow < first + count && !store->status; arrow++) {
        struct nvl_slice_place work;
        nvl_store_fail(store, nvl_store_arrow(store, arrow, true, &work));
        for (size_t i = 0; i < projector->ranges.count && !store->status; i++) {
            struct source *range = &projector->ranges.items[i];
            while (range->valid && range->reader.slice.end <= call->start)
                advance(projector, range);
            if (range->valid && range->reader.slice.start <= call->start)
                extend(store, range, &work);
        }
    }
}

static void open_sources(struct projector *projector, const struct nvl_store_row *row)
{
    bool calls = row->kind == NVL_ROW_KIND_CALLS;
    if (!calls && row->kind != NVL_ROW_KIND_THREAD && row->kind != NVL_ROW_KIND_RANGES &&
        row->kind != NVL_ROW_KIND_STARTED)
        return;
    for (size_t i = 0; i < row->lanes.count; i++) {
        uint32_t lane = row->lanes.items[i];
        if (projector->store->lanes.items[lane]->rank < 0)
            continue;
        struct source *source =
            calls ? NVL_ARRAY_PUSH(projector->calls) : NVL_ARRAY_PUSH(projector->ranges);
        if (!source) {
            nvl_store_fail(projector->store, -ENOMEM);
            return;
        }
        *source = (struct source){.lane = lane};
        nvl_lane_seek(&source->reader, projector->store, lane, 0);
        advance(projector, source);
    }
}

static struct source *earliest_call(struct projector *projector)
{
    struct source *best = NULL;
    for (size_t i = 0; i < projector->calls.count; i++) {
        struct source *call = &projector->calls.items[i];
        if (call->valid && (!best || call->reader.slice.start < best->reader.slice.start))
            best = call;
    }
    return best;
}

static void close_sources(struct projector *projector, struct source *sources, size_t *count)
{
    for (size_t i = 0; i < *count; i++) {
        advance(projector, &sources[i]);
        nvl_buffer_free(&sources[i].reader.block);
        free(sources[i].extents.items);
    }
    *count = 0;
}

void nvl_store_project(struct nvl_store *store)
{
    struct projector projector = {store};
    size_t rows = store->rows.count, lanes = store->lanes.count;
    /* Each thread's row heads a list of those that belong to it. */
    uint32_t *next = calloc(rows, sizeof *next);
    if (!next) {
        nvl_store_fail(store, -ENOMEM);
        return;
    }
    for (uint32_t i = 0; i < rows; i++) {
        uint32_t parent = store->rows.items[i].parent;
        if (parent && store->rows.items[parent - 1].kind == NVL_ROW_KIND_THREAD) {
            next[i] = next[parent - 1];
            next[parent - 1] = i + 1;
        }
    }
    for (uint32_t thread = 0; thread < rows && !store->status; thread++) {
        if (store->rows.items[thread].kind != NVL_ROW_KIND_THREAD || !next[thread])
            continue;
        for (uint32_t row = thread + 1; row; row = next[row - 1])
            open_sources(&projector, &store->rows.items[row - 1]);
        for (struct source *call;
             projector.ranges.count && !store->status && (call = earliest_call(&projector));) {
            take_call(&projector, &call->reader.slice);
            advance(&projector, call);
        }
        close_sources(&projector, projector.calls.items, &projector.calls.count);
        close_sources(&projector, projector.ranges.items, &projector.ranges.count);
    }
    nvl_store_seal(store, lanes);
    free(next);
    free(projector.calls.items);
    free(projector.ranges.items);
    nvl_map_free(&projector.rows);
    nvl_map_free(&projector.lanes);
}
