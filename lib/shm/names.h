/* names.h - the arena's table of names and domains, shared by every process of a capture.
 *
 * Names are interned by content and never removed. Lock-free and signal-safe; keeps errno.
 */
#ifndef NVL_SHM_NAMES_H
#define NVL_SHM_NAMES_H

#include "shm/arena.h"

#define NVL_NO_NAME UINT32_MAX
#define NVL_MAX_NAME 65535u /* bytes, in the table */

/* Sixteenths of the table that each use may fill, so a flood of one leaves room for the next. */
enum nvl_name_tier {
    NVL_TIER_PLAIN = 8,
    NVL_TIER_REGISTERED = 11,
    NVL_TIER_COLLECTOR = 14,
    NVL_TIER_DOMAIN = 15,
    NVL_TIER_NOTE = 16,
};

static inline struct nvl_name *nvl_name_at(const struct nvl_arena *arena, uint32_t id)
{
    return (struct nvl_name *)(arena->names + (size_t)id * NVL_NAME_UNIT);
}

/* Returns the id, or NVL_NO_NAME when the name is too long or is new and finds no room. */
uint32_t nvl_name_intern(const struct nvl_arena *arena, const char *text, size_t size,
                         enum nvl_name_tier tier);

/* The id of text that lies in the table itself, or else NVL_NO_NAME. */
static inline uint32_t nvl_name_id(const struct nvl_arena *arena, const char *text)
{
    uintptr_t offset = (uintptr_t)text - (uintptr_t)arena->names - offsetof(struct nvl_name, text);
    return offset < arena->name_region.limit ? (uint32_t)(offset / NVL_NAME_UNIT) : NVL_NO_NAME;
}

/* A name's text, which may lack its NUL, or NULL when `id` leads outside the table. */
const char *nvl_name_text(const struct nvl_arena *arena, uint32_t id, size_t *size);

/* The number of the domain with this name, or NVL_NO_NAME when no more fit. "" is 0. */
uint32_t nvl_domain_intern(const struct nvl_arena *arena, const char *text);

/* A domain's name, as for nvl_name_text(). */
const char *nvl_domain_text(const struct nvl_arena *arena, uint32_t domain, size_t *size);

/* Adds a note for the drainer to store. Returns false if it was there already. */
bool nvl_note_post(const struct nvl_arena *arena, const char *source,
                   enum nvtxlite_severity severity, const char *text);

#endif
