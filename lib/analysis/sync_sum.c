/* sync_sum.c - user sync objects by name: acquisitions, failures, time waited and held.
 *
 * Threads arrive interleaved in no order, and one may release what another acquired, so the
 * events are sorted by object and time before they are paired.
 */
#include "analysis/report.h"
#include "analysis/units.h"
#include "base/map.h"
#include "stream/distribution.h"

#include <errno.h>
#include <stdlib.h>

#define SYNC_KINDS                                                                                 \
    (NVTXLITE_KIND_BIT(NVTXLITE_SYNC_DESTROY + 1) - NVTXLITE_KIND_BIT(NVTXLITE_SYNC_CREATE))

struct step {
    uint64_t id, order;
    int64_t time;
    uint32_t process, thread, label;
    uint8_t kind;
    bool named;
};

struct row {
    uint32_t label;
    int64_t acquired, failed, waited, longest_wait, held;
};

/* What one thread is doing with the present object. */
struct user {
    int64_t waiting_since, holding_since, depth;
    bool waiting;
};

struct sync {
    struct nvtxlite_trace *trace;
    NVL_ARRAY(struct step) steps;
    NVL_ARRAY(struct row) rows;
    NVL_ARRAY(struct user) users;
    struct nvl_map row_numbers, user_numbers; /* by label and by thread, plus 1 */
    uint64_t unreleased;
};

static int collect(void *context, const struct nvtxlite_event *event)
{
    struct sync *sync = context;
    struct step *step = NVL_ARRAY_PUSH(sync->steps);
    if (!step)
        return -ENOMEM;
    *step = (struct step){
        event->fields->range.id, sync->steps.count, event->start, event->thread->process->index,
        event->thread->index,    event->label,      event->kind,  *event->name != 0};
    return 0;
}

static int by_object(const void *left, const void *right)
{
    const struct step *a = left, *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* A thread that holds nothing releases on behalf of the one that has held longest. */
static void release(struct sync *sync, struct row *row, struct user *user, int64_t time)
{
    bool own = user->depth;
    for (size_t i = 0; !own && i < sync->users.count; i++) {
        struct user *other = &sync->users.items[i];
        if (other->depth && (!user->depth || other->holding_since < user->holding_since))
            user = other;
    }
    if (user->depth && !--user->depth)
        row->held = nvl_add_capped(row->held, time - user->holding_since);
}

static int take_step(struct sync *sync, const struct step *step, uint32_t label)
{
    uint64_t r = nvl_map_get(&sync->row_numbers, label, 0),
             u = nvl_map_get(&sync->user_numbers, step->thread, 0);
    if (!r && (!NVL_ARRAY_PUSH(sync->rows) ||
               nvl_map_put(&sync->row_numbers, label, 0, r = sync->rows.count)))
        return -ENOMEM;
    if (!u && (!NVL_ARRAY_PUSH(sync->users) ||
               nvl_map_put(&sync->user_numbers, step->thread, 0, u = sync->users.count)))
        return -ENOMEM;
    struct row *row = &sync->rows.items[r - 1];
    struct user *user = &sync->users.items[u - 1];
    row->label = label;
    if (step->kind == NVTXLITE_SYNC_ACQUIRE) {
        user->waiting = true;
        user->waiting_since = step->time;
    } else if (step->kind == NVTXLITE_SYNC_RELEASE) {
        release(sync, row, user, step->time);
    } else if (step->kind == NVTXLITE_SYNC_FAILED || step->kind == NVTXLITE_SYNC_ACQUIRED) {
        int64_t wait = user->waiting ? step->time - user->waiting_since : 0;
        user->waiting = false;
        row->waited = nvl_add_capped(row->waited, wait);
        row->longest_wait = NVL_MAX(row->longest_wait, wait);
        row->failed += step->kind == NVTXLITE_SYNC_FAILED;
        row->acquired += step->kind == NVTXLITE_SYNC_ACQUIRED;
        if (step->kind == NVTXLITE_SYNC_ACQUIRED && !user->depth++)
            user->holding_since = step->time;
    }
    return 0;
}

static int pair(struct sync *sync)
{
    uint32_t label = 0;
    bool fresh = true;
    for (size_t i = 0; i < sync->steps.count; i++) {
        const struct step *step = &sync->steps.items[i], *next = step + 1;
        if (fresh || step->named)
            label = step->label;
        if (take_step(sync, step, label))
            return -ENOMEM;
        fresh = i + 1 == sync->steps.count || next->process != step->process ||
                next->id != step->id || next->kind == NVTXLITE_SYNC_CREATE;
        if (fresh) {
            while (sync->users.count)
                sync->unreleased += sync->users.items[--sync->users.count].depth > 0;
            nvl_map_free(&sync->user_numbers);
        }
    }
    return 0;
}

static int most_waited_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->waited != b->waited)
        return a->waited > b->waited ? -1 : 1;
    return (a->label > b->label) - (a->label < b->label);
}

static void fill(void *context, size_t index, struct nvl_cell *cells)
{
    const struct sync *sync = context;
    const struct row *row = &sync->rows.items[index];
    const char *domain, *name;
    nvtxlite_trace_label(sync->trace, row->label, &domain, &name);
    if (*domain)
        cells[0] = NVL_TEXT_CELL(domain);
    cells[1] = NVL_TEXT_CELL(name);
    cells[2] = NVL_INTEGER_CELL(row->acquired);
    cells[3] = NVL_INTEGER_CELL(row->failed);
    cells[4] = NVL_INTEGER_CELL(row->waited);
    cells[5] = NVL_INTEGER_CELL(row->longest_wait);
    cells[6] = NVL_INTEGER_CELL(row->held);
}

int nvl_report_sync_sum(struct nvl_page *page)
{
    static const struct nvl_column columns[] = {
        {"Domain", NVL_TEXT},     {"Name", NVL_TEXT},   {"Acquisitions", NVL_NUMBER},
        {"Failures", NVL_NUMBER}, {"Waited", NVL_TIME}, {"Longest Wait", NVL_TIME, .spare = 1},
        {"Held", NVL_TIME},
    };
    struct sync sync = {page->trace};
    struct nvtxlite_visitor visitor = {&sync, .event = collect, .kinds = SYNC_KINDS};
    int status = nvtxlite_trace_scan(page->trace, &visitor);
    if (!status && sync.steps.count) {
        qsort(sync.steps.items, sync.steps.count, sizeof *sync.steps.items, by_object);
        status = pair(&sync);
    }
    if (sync.rows.count)
        qsort(sync.rows.items, sync.rows.count, sizeof *sync.rows.items, most_waited_first);
    if (sync.unreleased)
        nvl_page_note(page, "Left out of Held: %s with no recorded release.",
                      nvl_show_count(sync.unreleased, "hold", "holds").text);
    struct nvl_table table = {"Sync objects",  "The trace has no sync objects.",
                              columns,         NVL_COUNT(columns),
                              sync.rows.count, fill,
                              .context = &sync};
    if (!status)
        status = nvl_table_print(page, &table);
    free(sync.steps.items);
    free(sync.rows.items);
    free(sync.users.items);
    nvl_map_free(&sync.row_numbers);
    nvl_map_free(&sync.user_numbers);
    return status;
}
