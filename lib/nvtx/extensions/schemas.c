/* schemas.c - registering schemas and enumerations: where each entry lies, and the layout text. */
#include "base/packed.h"
#include "nvtx/extensions/registry.h"
#include "nvtx/extensions/types.h"
#include "nvtx/handles.h"
#include "record/session.h"
#include "shm/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Sums and products of sizes below this cannot overflow. */
#define MAX_SIZE ((size_t)1 << 31)
#define MAX_NAME 256
#define MAX_SEMANTICS 16

struct schema {
    struct nvl_type type;
    char lines[NVL_MAX_LAYOUT]; /* while it is being built */
    struct nvl_entry entries[NVL_MAX_ENTRIES];
};

const char *nvl_keep_text(const char *text)
{
    uint32_t id = nvl_name_intern(&nvl_session.arena, text, strlen(text), NVL_TIER_COLLECTOR);
    return !id ? "" : id == NVL_NO_NAME ? strdup(text) : nvl_name_at(&nvl_session.arena, id)->text;
}

void nvl_meaning_read(struct nvl_meaning *meaning, const struct nvl_abi_semantics *list)
{
    for (int i = 0; list && i < MAX_SEMANTICS; i++, list = list->next) {
        if (list->size < offsetof(struct nvl_abi_semantics, unit))
            continue;
        if (list->semantic == NVL_SEMANTIC_SCOPE)
            meaning->scope = list->value;
        if (list->semantic == NVL_SEMANTIC_TIME)
            meaning->clock = list->value;
        if (list->semantic != NVL_SEMANTIC_COUNTER || list->size < sizeof *list)
            continue;
        meaning->normalized = list->value & NVL_COUNTER_NORMALIZED;
        meaning->unit = list->unit ? nvl_keep_text(list->unit) : NULL;
        if (list->numerator && list->denominator)
            meaning->scale = (double)list->numerator / (double)list->denominator;
    }
}

/* A layout has a name on each line. */
static const char *one_line(char out[MAX_NAME], const char *name)
{
    snprintf(out, MAX_NAME, "%s", name);
    for (char *at = out; (at = strchr(at, '\n'));)
        *at = ' ';
    return out;
}

static uint64_t refuse(const char *name, const char *why)
{
    nvl_note("nvtx", NVTXLITE_WARNING, "the payload type '%.100s' was refused: %s",
             name ? name : "", why);
    return 0;
}

/* NVTX spells strings in several ways. Returns false for the one that we do not read. */
static bool shape_text(struct nvl_entry *entry)
{
    if (entry->shape)
        return entry->shape != NVL_SHAPE_TERMINATED || !entry->detail;
    entry->shape = entry->detail ? NVL_SHAPE_FIXED : NVL_SHAPE_TERMINATED;
    if (!entry->detail && !(entry->flags & NVL_ENTRY_INDIRECT))
        entry->flags |= NVL_ENTRY_POINTER;
    return true;
}

static void describe_entry(struct nvl_entry *entry, const struct nvl_abi_entry *given,
                           uint32_t domain)
{
    enum {
        CHAR = 1,
        CSTRING = 75
    };
    enum nvl_abi_shape shape = given->flags >> 4 & 7;
    const struct nvl_type *type =
        nvl_type_of(domain, given->type == CHAR && shape ? CSTRING : given->type);
    *entry = (struct nvl_entry){NULL, given->flags, given->detail, shape, .size = NVL_VARIES};
    nvl_meaning_read(&entry->meaning, given->semantics);
    if (!type || shape > NVL_SHAPE_BY_PAYLOAD || given->detail >= MAX_SIZE ||
        (type->form == NVL_TYPE_TEXT && !shape_text(entry)) ||
        (type->form == NVL_TYPE_UNION && shape) ||
        (shape == NVL_SHAPE_TERMINATED && type->size == NVL_VARIES))
        return;
    entry->type = type;
    entry->align = type->align;
    if (entry->flags & NVL_ENTRY_INDIRECT)
        entry->size = entry->align = sizeof(void *);
    else if (entry->shape <= NVL_SHAPE_FIXED && type->size != NVL_VARIES)
        entry->size = type->size * (entry->shape ? entry->detail : 1);
}

/* Gives each entry its offset, where that does not depend on the data, and the type its size. */
static const char *place_entries(struct schema *schema, const struct nvl_abi_schema *given)
{
    struct nvl_type *type = &schema->type;
    size_t next = 0, packing = NVL_IF_VALID(given, packing);
    for (unsigned i = 0; i < type->count; i++) {
        struct nvl_entry *entry = &schema->entries[i];
        entry->align = NVL_MAX(packing ? NVL_MIN(entry->align, packing) : entry->align, 1);
        entry->offset = given->entries[i].offset;
        if (entry->offset >= MAX_SIZE || (entry->size != NVL_VARIES && entry->size >= MAX_SIZE))
            return "an entry's size or offset is 2 GiB or more";
        if (!entry->offset && type->form == NVL_TYPE_STRUCT)
            entry->offset = next == NVL_VARIES ? next : NVL_ROUND_UP(next, entry->align);
        next = entry->offset == NVL_VARIES || entry->size == NVL_VARIES
                   ? NVL_VARIES
                   : entry->offset + entry->size;
        type->size = NVL_MAX(type->size, next);
        type->align = NVL_MAX(type->align, entry->align);
        if (entry->type)
            type->depth = NVL_MAX(type->depth, entry->type->depth + 1);
    }
    if (given->type != NVL_SCHEMA_DYNAMIC && NVL_IF_VALID(given, size))
        type->size = given->size;
    else if (type->size != NVL_VARIES)
        type->size = NVL_ROUND_UP(NVL_MAX(type->size, 1), type->align);
    if (type->size >= MAX_SIZE && type->size != NVL_VARIES)
        return "its size is 2 GiB or more";
    return type->depth > NVL_MAX_NESTING ? "it is nested more than 8 deep" : NULL;
}

/* Returns why the schema cannot be used, or NULL. */
static const char *build(struct schema *schema, const struct nvl_abi_schema *given, uint32_t domain)
{
    size_t length = 0;
    for (unsigned i = 0; i < schema->type.count; i++) {
        struct nvl_entry *entry = &schema->entries[i];
        char name[MAX_NAME] = "payload";
        describe_entry(entry, &given->entries[i], domain);
        if (given->entries[i].name && *given->entries[i].name)
            one_line(name, given->entries[i].name);
        else if (schema->type.count > 1)
            snprintf(name, sizeof name, "#%u", i);
        entry->name = nvl_keep_text(name);
        if (!entry->name)
            return "out of memory";
        if (!entry->type)
            NVL_MISUSE("the payload entry '%s' is left out, since its type (%" PRIu64 ") is not "
                       "supported or was not registered before its schema",
                       name, given->entries[i].type);
        if (!entry->type || entry->flags & NVL_ENTRY_HIDDEN)
            continue;
        size_t more =
            nvl_entry_layout(entry, schema->lines + length, sizeof schema->lines - length);
        if (!more)
            return "its names, with those of its types, take more than 8,000 bytes";
        length += more;
    }
    return place_entries(schema, given);
}

/* Registers the type, with lasting copies of its entries and its lines. */
static uint64_t publish(struct nvl_type type, const char *lines, uint32_t domain, uint64_t id)
{
    size_t size = type.count * sizeof *type.entries;
    struct nvl_entry *entries = size ? malloc(size) : NULL;
    type.entries = entries ? memcpy(entries, type.entries, size) : NULL;
    type.members = nvl_keep_text(lines);
    bool whole = type.members && (entries || !size);
    // NOLINTBEGIN(clang-analyzer-unix.Malloc): the registry's copy holds both
    id = nvl_register(NVL_SPACE_TYPES, domain, id, whole ? &type : NULL, sizeof type);
    if (!id)
        free(entries);
    return id;
    // NOLINTEND(clang-analyzer-unix.Malloc)
}

uint64_t nvl_PayloadSchemaRegister(nvtxDomainHandle_t domain, const struct nvl_abi_schema *given)
{
    if (!given)
        return 0;
    const char *name = NVL_IF_VALID(given, name);
    uint64_t type = NVL_IF_VALID(given, type), id = 0;
    size_t count = NVL_IF_VALID(given, entries) ? NVL_IF_VALID(given, count) : 0;
    if (type < NVL_SCHEMA_STATIC || type > NVL_SCHEMA_UNION)
        return refuse(name, "it must be static, dynamic, or a union with an outside selector");
    if (!count || count > NVL_MAX_ENTRIES)
        return refuse(name, "it must have 1 to 256 entries");

    int saved = errno;
    struct schema *schema = calloc(1, sizeof *schema);
    const char *why = "out of memory";
    if (schema) {
        schema->type =
            (struct nvl_type){type == NVL_SCHEMA_UNION ? NVL_TYPE_UNION : NVL_TYPE_STRUCT,
                              .align = 1, .count = (unsigned)count, .entries = schema->entries};
        why = build(schema, given, nvl_domain_of(domain));
    }
    if (!why)
        id = publish(schema->type, schema->lines, nvl_domain_of(domain), NVL_IF_VALID(given, id));
    free(schema);
    errno = saved;
    return why ? refuse(name, why) : id;
}

uint64_t nvl_PayloadEnumRegister(nvtxDomainHandle_t domain, const struct nvl_abi_enumeration *given)
{
    if (!given)
        return 0;
    size_t size = NVL_IF_VALID(given, size) ? given->size : sizeof(int), length = 0;
    size_t count = NVL_IF_VALID(given, entries) ? NVL_IF_VALID(given, count) : 0;
    if (size > 8 || size & (size - 1))
        return refuse(NVL_IF_VALID(given, name), "an enumeration has 1, 2, 4 or 8 bytes");
    char lines[NVL_MAX_LAYOUT] = "", name[MAX_NAME];
    for (size_t i = 0; i < count; i++) {
        const struct nvl_abi_enumerator *entry = &given->entries[i];
        length += (size_t)snprintf(lines + length, sizeof lines - length, "%c%" PRIx64 " %s\n",
                                   entry->is_flag ? NVL_PACKED_FLAG : NVL_PACKED_NAME,
                                   entry->value & UINT64_MAX >> (64 - 8 * size),
                                   one_line(name, entry->name ? entry->name : ""));
        if (length >= sizeof lines)
            return refuse(NVL_IF_VALID(given, name), "its names take more than 8,000 bytes");
    }
    int saved = errno;
    uint64_t id = publish((struct nvl_type){NVL_TYPE_ENUM, size, size}, lines,
                          nvl_domain_of(domain), NVL_IF_VALID(given, id));
    errno = saved;
    return id;
}
