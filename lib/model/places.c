#include "model/places.h"

#include <errno.h>
#include <string.h>

#define MAX_NAME 80 /* bytes; some tools put a whole call stack in a name */

static int add_range(void *context, struct nvtxlite_range *range)
{
    struct nvl_places *places = context;
    const struct nvtxlite_event *event = &range->event;
    if (!nvl_filter_covers(places->filter, event))
        return 0;
    struct nvl_place *place = places->all.count < UINT32_MAX ? NVL_ARRAY_PUSH(places->all) : NULL;
    if (place)
        *place = (struct nvl_place){{event->label, range->depth},
                                    event->thread->process->index,
                                    0,
                                    event->thread->tid,
                                    event->start,
                                    event->end};
    return place ? 0 : -ENOMEM;
}

static int thread_order(const struct nvl_place *a, const struct nvl_place *b)
{
    return a->process != b->process ? NVL_ORDER(a->process, b->process) : NVL_ORDER(a->tid, b->tid);
}

/* Until places are linked, `parent` holds the depth. */
static int outer_first(const void *left, const void *right)
{
    const struct nvl_place *a = left, *b = right;
    int order = thread_order(a, b);
    order = order ? order : NVL_ORDER(a->start, b->start);
    order = order ? order : NVL_ORDER(b->end, a->end);
    return order ? order : NVL_ORDER(a->step.parent, b->step.parent);
}

/* A path keeps its one name until it meets a second. */
static int find_path(struct nvl_places *places, struct nvl_map *numbers, struct nvl_place *place,
                     uint32_t parent)
{
    int64_t folded = nvl_filter_fold(places->filter, place->step.label);
    if (folded < 0)
        return -ENOMEM;
    place->path = (uint32_t)nvl_map_get(numbers, parent, (uint64_t)folded);
    if (place->path) {
        if (places->paths.items[place->path].label != place->step.label)
            places->paths.items[place->path].label = (uint32_t)folded;
        return 0;
    }
    place->path = (uint32_t)places->paths.count;
    struct nvl_path_node *path = NVL_ARRAY_PUSH(places->paths);
    if (!path)
        return -ENOMEM;
    *path = (struct nvl_path_node){place->step.label, parent,
                                   parent ? places->paths.items[parent].outermost : place->path};
    return nvl_map_put(numbers, parent, (uint64_t)folded, place->path);
}

int nvl_places_load(struct nvl_places *places, struct nvl_filter *filter)
{
    places->filter = filter;
    if (!NVL_ARRAY_PUSH(places->all) || !NVL_ARRAY_PUSH(places->paths))
        return -ENOMEM;
    int status =
        nvtxlite_trace_scan(filter->trace, &(struct nvtxlite_visitor){places, .leave = add_range});
    struct nvl_place *all = places->all.items;
    struct nvl_map numbers = {0};
    qsort(all + 1, places->all.count - 1, sizeof *all, outer_first);
    for (uint32_t i = 1; i < places->all.count && !status; i++) {
        uint32_t parent = thread_order(&all[i - 1], &all[i]) ? 0 : i - 1;
        while (parent && all[parent].end <= all[i].start)
            parent = all[parent].step.parent;
        all[i].step.parent = parent;
        all[i].step.outermost = parent ? all[parent].step.outermost : i;
        status = find_path(places, &numbers, &all[i], all[parent].path);
    }
    nvl_map_free(&numbers);
    return status;
}

void nvl_places_free(struct nvl_places *places)
{
    free(places->all.items);
    free(places->paths.items);
}

/* A range that holds half of the time holds its middle. */
uint32_t nvl_places_find(const struct nvl_places *places, const struct nvtxlite_process *process,
                         int64_t tid, int64_t start, int64_t end)
{
    const struct nvl_place *all = places->all.items, key = {.process = process->index, .tid = tid};
    int64_t half = (end - start) / 2;
    size_t low = 1, high = places->all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int order = thread_order(&all[middle], &key);
        if (order < 0 || (!order && all[middle].start <= start + half))
            low = middle + 1;
        else
            high = middle;
    }
    uint32_t at = low > 1 && !thread_order(&all[low - 1], &key) ? (uint32_t)low - 1 : 0;
    while (at && (all[at].end <= start ||
                  NVL_MIN(all[at].end, end) - NVL_MAX(all[at].start, start) < half))
        at = all[at].step.parent;
    return at;
}

static void put_name(const struct nvl_places *places, const struct nvl_path_node *step,
                     const char *after, struct nvl_buffer *out)
{
    const char *domain, *name;
    nvtxlite_trace_label(places->filter->trace, step->label, &domain, &name);
    name = *name ? name : "(no name)";
    size_t length = strlen(name);
    int size = (int)NVL_MIN(length, MAX_NAME);
    while (size && (name[size] & 0xc0) == 0x80)
        size--;
    nvl_buffer_printf(out, "%s%s%.*s%s%s", domain, *domain ? ":" : "", size, name,
                      name[size] ? "..." : "", after);
}

static void put_steps(const struct nvl_places *places, const struct nvl_path_node *outermost,
                      const struct nvl_path_node *parent, const struct nvl_path_node *step,
                      struct nvl_buffer *out)
{
    if (parent->parent)
        put_name(places, outermost, parent->parent == step->outermost ? " > " : " > ... > ", out);
    if (step->parent)
        put_name(places, parent, " > ", out);
    put_name(places, step, "", out);
}

void nvl_place_name(const struct nvl_places *places, uint32_t place, struct nvl_buffer *out)
{
    const struct nvl_place *all = places->all.items;
    const struct nvl_path_node *step = &all[place].step;
    put_steps(places, &all[step->outermost].step, &all[step->parent].step, step, out);
}

void nvl_path_name(const struct nvl_places *places, uint32_t path, struct nvl_buffer *out)
{
    const struct nvl_path_node *all = places->paths.items, *step = &all[path];
    put_steps(places, &all[step->outermost], &all[step->parent], step, out);
}
