#include "loaded.h"

#include "base/compiler.h"
#include "base/hash.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

static char program[PATH_MAX];
static uintptr_t page_size, loader_bias;

static void read_link(const char *link, char path[PATH_MAX])
{
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length > 0)
        path[length] = '\0';
}

void nvl_loaded_init(void)
{
    read_link("/proc/self/exe", program);
    page_size = getauxval(AT_PAGESZ);
    loader_bias = getauxval(AT_BASE);
}

/* From the start of the first segment to the end of the last, or with `first_only`, the first. */
static struct nvl_address_span span_of(const struct dl_phdr_info *info, bool first_only)
{
    struct nvl_address_span span = {0};
    for (int i = 0; i < info->dlpi_phnum && !(first_only && span.end); i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (!span.end)
            span.start = (info->dlpi_addr + segment->p_vaddr) / page_size * page_size;
        span.end = NVL_ROUND_UP(info->dlpi_addr + segment->p_vaddr + segment->p_memsz, page_size);
    }
    return span;
}

static bool find_build_id(const struct dl_phdr_info *info, char *id)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE &&
            nvl_module_id_from_notes(id, (const char *)(info->dlpi_addr + segment->p_vaddr),
                                     segment->p_filesz, segment->p_align))
            return true;
    }
    return false;
}

static void describe(const struct dl_phdr_info *info, struct nvl_loaded *module)
{
    module->span = span_of(info, false);
    module->bias = info->dlpi_addr;
    snprintf(module->path, sizeof module->path, "%s", *info->dlpi_name ? info->dlpi_name : program);
    if (*module->path != '/') {
        /* The host may have changed its directory since it gave dlopen this name. */
        char link[64];
        struct nvl_address_span first = span_of(info, true);
        snprintf(link, sizeof link, "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR, first.start,
                 first.end);
        read_link(link, module->path);
    }
    if (!find_build_id(info, module->id))
        nvl_module_id_from_file(module->id, module->path);
    module->identity =
        nvl_hash_bytes(module->id, strlen(module->id),
                       nvl_hash_bytes(module->path, strlen(module->path), module->bias));
}

struct lookup {
    uintptr_t address;
    struct nvl_loaded *module;
    bool found;
};

static int look_up(struct dl_phdr_info *info, size_t size, void *data)
{
    struct lookup *lookup = data;
    (void)size;
    if (!lookup->found && nvl_span_holds(span_of(info, false), lookup->address)) {
        describe(info, lookup->module);
        lookup->module->permanent = !*info->dlpi_name;
        lookup->found = true;
    }
    /* What is listed ahead of the loader itself came with the program, not from dlopen. */
    if (lookup->found && loader_bias && info->dlpi_addr == loader_bias)
        lookup->module->permanent = true;
    return 0;
}

bool nvl_loaded_find(uintptr_t address, struct nvl_loaded *module)
{
    struct lookup lookup = {.address = address, .module = module};
    dl_iterate_phdr(look_up, &lookup);
    return lookup.found;
}

void nvl_module_list_add(struct nvl_module_list *watch, const struct nvl_loaded *module)
{
    if (module->permanent)
        return;
    for (int i = 0; i < watch->count; i++)
        if (watch->modules[i].identity == module->identity)
            return;
    if (watch->count == NVL_WATCHED_MODULES) {
        watch->overflowed = true;
        return;
    }
    watch->modules[watch->count].span = module->span;
    watch->modules[watch->count++].identity = module->identity;
}

struct review {
    struct nvl_module_list *watch;
    bool begun;
};

/* Apart, so that the usual case does not need its large frame. */
static NVL_NOINLINE bool replaces_watched(const struct dl_phdr_info *info,
                                          const struct nvl_module_list *watch)
{
    struct nvl_address_span span = span_of(info, false);
    for (int i = 0; i < watch->count; i++) {
        if (span.start >= watch->modules[i].span.end || watch->modules[i].span.start >= span.end)
            continue;
        struct nvl_loaded module;
        describe(info, &module);
        if (module.identity != watch->modules[i].identity)
            return true;
    }
    return false;
}

static int review_module(struct dl_phdr_info *info, size_t size, void *data)
{
    struct review *review = data;
    struct nvl_module_list *watch = review->watch;
    (void)size;
    if (!review->begun) {
        if (NVL_LIKELY(watch->epoch == info->dlpi_adds + info->dlpi_subs))
            return 1;
        review->begun = true;
        watch->epoch = info->dlpi_adds + info->dlpi_subs;
        watch->replaced = watch->overflowed && info->dlpi_subs;
    }
    watch->replaced = watch->replaced || replaces_watched(info, watch);
    return watch->replaced;
}

void nvl_module_list_update(struct nvl_module_list *watch)
{
    if (watch->count)
        dl_iterate_phdr(review_module, &(struct review){.watch = watch});
}
