#include "record/filter.h"

#include "base/digits.h"
#include "base/pattern.h"
#include "record/notes.h"
#include "record/session.h"
#include "record/thread.h"
#include "shm/control.h"
#include "shm/mapping.h"
#include "shm/names.h"
#include "shm/options.h"

#include <stdlib.h>
#include <string.h>

#define MAX_NAMED_CATEGORIES 256

_Atomic uint8_t nvl_gates[NVL_MAX_DOMAINS];

/* Lists of patterns. An empty `in` lets everything in. */
struct lists {
    const char *in, *out;
};

static struct {
    struct lists domains, names, categories;
    const char *sampled;              /* the pattern of --every, or NULL for all names */
    const char *range, *range_domain; /* of --capture-range; NULL for none, and for any */
    uint64_t every, skip, count;
    bool selective;
} filter;

/* By name id. Pages that no name falls on are never touched. */
_Atomic uint8_t nvl_name_facts[1u << NVL_NAME_BITS] NVL_SPARSE;
static _Atomic uint32_t *instances; /* mapped only for --every */

/* Categories whose names an option matches: category:32 domain:16 in:1 out:1. */
static _Atomic uint64_t named_categories[MAX_NAMED_CATEGORIES];
static _Atomic uint32_t named_count;

/* The program may change its environment later. */
static char *copy_option(const char *name)
{
    char *copy = nvl_option_given(name) ? strdup(nvl_option(name)) : NULL;
    return copy ? copy : "";
}

static bool passes(struct lists lists, const char *text)
{
    return (!*lists.in || nvl_patterns_match(lists.in, text)) &&
           !nvl_patterns_match(lists.out, text);
}

void nvl_record_filter_init(void)
{
    filter.domains = (struct lists){copy_option("include-domain"), copy_option("exclude-domain")};
    filter.names = (struct lists){copy_option("include"), copy_option("exclude")};
    filter.categories =
        (struct lists){copy_option("include-category"), copy_option("exclude-category")};
    const char *every = nvl_option("every"), *equals = strrchr(every, '=');
    if (equals)
        filter.sampled = strndup(every, (size_t)(equals - every));
    filter.every = nvl_option_count("every");
    if (filter.every > 1 && !(instances = nvl_map_zeros(sizeof *instances << NVL_NAME_BITS))) {
        nvl_note("nvtx", NVTXLITE_WARNING, "there is no memory for --every, so all is recorded");
        filter.every = 1;
    }
    nvl_unpin_zeros(nvl_name_facts, sizeof nvl_name_facts);
    if (nvl_session.arena.header->control.wanted) {
        char *range = copy_option("capture-range"), *at = strrchr(range, '@');
        if (at)
            *at = '\0';
        filter.range = range;
        filter.range_domain = at ? at + 1 : NULL;
        filter.skip = nvl_option_count("capture-skip");
        filter.count = nvl_option_count("capture-count");
    }
    filter.selective = *filter.names.in || *filter.names.out || *filter.categories.in ||
                       *filter.categories.out || filter.every > 1 || filter.range;
    nvl_record_filter_domain(0, "");
}

static const char *domain_spelling(const char *name)
{
    return name && *name ? name : "default";
}

void nvl_record_filter_domain(uint32_t domain, const char *name)
{
    unsigned others = filter.selective ? NVL_GATE_SELECTIVE : 0;
    nvl_gates[domain] = passes(filter.domains, domain_spelling(name)) ? others : NVL_GATE_EXCLUDED;
}

void nvl_record_filter_category(uint32_t domain, uint64_t category, const char *name)
{
    uint64_t matches = nvl_patterns_match(filter.categories.in, name) << 1 |
                       nvl_patterns_match(filter.categories.out, name);
    uint64_t entry = category << 32 | domain << 2 | matches;
    for (size_t i = 0; matches && i < MAX_NAMED_CATEGORIES; i++) {
        uint64_t other = 0;
        if (atomic_compare_exchange_strong(&named_categories[i], &other, entry))
            named_count++;
        if (!other || other == entry)
            return;
    }
}

static bool category_passes(uint32_t domain, uint32_t category)
{
    if (!*filter.categories.in && !*filter.categories.out)
        return true;
    char number[NVL_DIGITS_SIZE];
    nvl_put_digits(number, category, 10);
    bool in = !*filter.categories.in || nvl_patterns_match(filter.categories.in, number);
    bool out = nvl_patterns_match(filter.categories.out, number);
    for (size_t i = 0; i < named_count; i++) {
        uint64_t entry = named_categories[i];
        if (entry >> 2 == ((uint64_t)category << 30 | domain)) {
            in |= entry >> 1 & 1;
            out |= entry & 1;
        }
    }
    return in && !out;
}

static unsigned facts_of(const struct nvl_pending_event *pending)
{
    unsigned facts =
        pending->text ? 0
                      : atomic_load_explicit(&nvl_name_facts[pending->name], memory_order_relaxed);
    if (NVL_LIKELY(facts))
        return facts;
    size_t size;
    const char *text =
        pending->text ? pending->text : nvl_name_text(&nvl_session.arena, pending->name, &size);
    text = text ? text : "";
    facts = NVL_NAME_KNOWN | (passes(filter.names, text) ? 0 : NVL_NAME_EXCLUDED);
    if (filter.every > 1 && (!filter.sampled || nvl_patterns_match(filter.sampled, text)))
        facts |= NVL_NAME_SAMPLED;
    if (filter.range && (!strcmp(filter.range, text) || nvl_patterns_match(filter.range, text)))
        facts |= NVL_NAME_WANTED;
    if (*filter.categories.in || *filter.categories.out)
        facts |= NVL_NAME_BY_CATEGORY;
    if (!pending->text)
        nvl_name_facts[pending->name] = (uint8_t)facts;
    return facts;
}

enum nvl_verdict nvl_record_filter_judge(const struct nvl_pending_event *pending)
{
    unsigned facts = facts_of(pending);
    if (facts & NVL_NAME_EXCLUDED || !category_passes(pending->domain, pending->category))
        return NVL_FILTERED;
    if (!(facts & NVL_NAME_SAMPLED) ||
        instances[pending->text ? 0 : pending->name]++ % filter.every == 0)
        return NVL_KEPT;
    return filter.sampled ? NVL_HIDDEN : NVL_FILTERED;
}

bool nvl_record_filter_opens(const struct nvl_pending_event *pending)
{
    const struct nvl_arena *arena = &nvl_session.arena;
    size_t size;
    return filter.range && facts_of(pending) & NVL_NAME_WANTED &&
           (!filter.range_domain ||
            !strcmp(domain_spelling(filter.range_domain),
                    domain_spelling(nvl_domain_text(arena, pending->domain, &size)))) &&
           nvl_control_enter(arena, filter.skip, filter.count);
}
