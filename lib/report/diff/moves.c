/* moves.c - pairing a range that vanished with the new one that it became.
 *
 * In order of preference, a new range was: its namesake under the same parent, where that parent
 * has itself moved; the only vanished range with its name; or the only vanished sibling, if it ran
 * as often and neither name is found elsewhere.
 */
#include "report/diff/comparison.h"

#include <errno.h>
#include <math.h>

#define SEVERAL UINT64_MAX

/* Each map gives the one row of a side with that key, or SEVERAL. */
struct unmatched {
    struct nvl_map by_name[2], by_parent[2];
    struct nvl_map vanished; /* (parent, the name's key) */
};

static bool is_only_on(const struct nvl_change *change, enum nvl_side side)
{
    return nvl_change_is_range(change) && change->sides[side].seen && !change->sides[!side].seen;
}

/* Texts are interned, so their addresses identify them. */
static uint64_t named(const struct nvl_map *map, const struct nvl_change *change)
{
    return nvl_map_get(map, (uintptr_t)change->domain, (uintptr_t)change->name);
}

static int enrol(struct nvl_map *map, uint64_t a, uint64_t b, uint64_t number)
{
    return nvl_map_put(map, a, b, nvl_map_get(map, a, b) ? SEVERAL : number);
}

static int index_rows(const struct nvl_comparison *comparison, struct unmatched *rows)
{
    const struct nvl_change *changes = comparison->changes.items;
    int status = 0;
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < comparison->changes.count && !status; i++)
            if (is_only_on(&changes[i], side))
                status = enrol(&rows->by_name[side], (uintptr_t)changes[i].domain,
                               (uintptr_t)changes[i].name, i + 1);
    for (size_t i = 0; i < comparison->changes.count && !status; i++) {
        const struct nvl_change *change = &changes[i];
        enum nvl_side side = change->sides[NVL_AFTER].seen;
        if (!is_only_on(change, side))
            continue;
        if (!named(&rows->by_name[!side], change))
            status = enrol(&rows->by_parent[side], change->parent, change->kind, i + 1);
        else if (side == NVL_BEFORE)
            status = enrol(&rows->vanished, change->parent, (uintptr_t)change->name, i + 1);
    }
    return status;
}

static bool is_free(const struct nvl_comparison *comparison, uint64_t number)
{
    return number && number != SEVERAL && !comparison->changes.items[number - 1].now;
}

/* Returns the number of the row that a new one was, or 0. */
static uint64_t find_origin(const struct nvl_comparison *comparison, const struct unmatched *rows,
                            const struct nvl_change *change)
{
    const struct nvl_change *changes = comparison->changes.items;
    uint32_t parent = change->parent;
    /* A parent that is new has no old path, so look under the next one outwards. */
    while (parent && !changes[parent - 1].was && is_only_on(&changes[parent - 1], NVL_AFTER))
        parent = changes[parent - 1].parent;
    if (parent && changes[parent - 1].was)
        parent = changes[parent - 1].was;

    uint64_t old = nvl_map_get(&rows->vanished, parent, (uintptr_t)change->name);
    if (is_free(comparison, old) && changes[old - 1].domain == change->domain)
        return old;
    if (named(&rows->by_name[NVL_AFTER], change) == SEVERAL)
        return 0;
    old = named(&rows->by_name[NVL_BEFORE], change);
    if (old)
        return is_free(comparison, old) ? old : 0;
    old = nvl_map_get(&rows->by_parent[NVL_BEFORE], parent, change->kind);
    return is_free(comparison, old) &&
                   nvl_map_get(&rows->by_parent[NVL_AFTER], change->parent, change->kind) !=
                       SEVERAL &&
                   fabs(changes[old - 1].sides[NVL_BEFORE].count - change->sides[NVL_AFTER].count) <
                       0.5
               ? old
               : 0;
}

static int move(struct nvl_comparison *comparison, uint32_t old, uint32_t now)
{
    struct nvl_change *from = &comparison->changes.items[old - 1];
    struct nvl_change *to = &comparison->changes.items[now - 1];
    to->sides[NVL_BEFORE] = from->sides[NVL_BEFORE];
    from->sides[NVL_BEFORE] = (struct nvl_amounts){0};
    to->was = old;
    from->now = now;
    for (size_t i = 0; i < comparison->runs.count; i++) {
        struct nvl_compared_run *run = &comparison->runs.items[i];
        if (run->side != NVL_BEFORE || old > run->readings.count)
            continue;
        struct nvl_reading *reading = NVL_ARRAY_AT(run->readings, now - 1);
        if (!reading)
            return -ENOMEM;
        *reading = run->readings.items[old - 1];
        run->readings.items[old - 1].count = 0;
    }
    return 0;
}

int nvl_comparison_follow_moves(struct nvl_comparison *comparison)
{
    struct unmatched rows = {0};
    int status = index_rows(comparison, &rows);
    for (uint32_t i = 0; i < comparison->changes.count && !status; i++) {
        const struct nvl_change *change = &comparison->changes.items[i];
        uint64_t old = is_only_on(change, NVL_AFTER) ? find_origin(comparison, &rows, change) : 0;
        if (old)
            status = move(comparison, (uint32_t)old, i + 1);
    }
    for (int side = 0; side < 2; side++) {
        nvl_map_free(&rows.by_name[side]);
        nvl_map_free(&rows.by_parent[side]);
    }
    nvl_map_free(&rows.vanished);
    return status;
}
