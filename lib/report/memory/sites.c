#include "report/memory/sites.h"

#include "base/hash.h"
#include "base/pattern.h"

#include <errno.h>
#include <string.h>

#define CALLERS_SHOWN 4

static int spell(struct nvl_sites *sites, const char *stored, struct nvl_call_stack *stack)
{
    int status = stored ? nvl_symbolize(sites->symbolizer, stored, stack) : -EBADMSG;
    if (status || !stack->count)
        return status ? status : -EBADMSG;
    nvl_buffer_clear(&sites->whole);
    nvl_stack_spell(&sites->whole, stack);
    return sites->whole.failed ? -ENOMEM : 0;
}

int64_t nvl_sites_number(struct nvl_sites *sites, const char *stored)
{
    uint64_t number = nvl_map_get(&sites->by_address, (uintptr_t)stored, 0);
    if (number || !stored)
        return number ? (int64_t)number - 1 : 0;
    struct nvl_call_stack stack;
    int status = spell(sites, stored, &stack);
    if (status == -ENOMEM)
        return status;
    if (!status) {
        /* There may be far too many to keep their texts. */
        uint64_t hash = nvl_hash_bytes(sites->whole.data, sites->whole.size, 0);
        number = nvl_map_get(&sites->by_reading, hash, sites->whole.size);
        number = number ? number : sites->by_reading.count + 1;
        if (nvl_map_put(&sites->by_reading, hash, sites->whole.size, number))
            return -ENOMEM;
    }
    return nvl_map_put(&sites->by_address, (uintptr_t)stored, 0, number + 1) ? -ENOMEM
                                                                             : (int64_t)number;
}

static bool has(const char *text, const char *part)
{
    return text && strstr(text, part);
}

/* operator new, a container or strdup allocates on its caller's behalf. */
static bool is_standard(const struct nvl_frame *frame)
{
    static const char *const prefixes[] = {"operator new", "std::", "void std::", "__gnu_cxx::"};
    for (size_t i = 0; i < NVL_COUNT(prefixes); i++)
        if (nvl_begins(frame->function, prefixes[i]))
            return true;
    return has(frame->file, "/include/c++/") || has(frame->module, "/libc.so") ||
           has(frame->module, "/libstdc++.so") || has(frame->module, "/libc++") ||
           has(frame->module, "/ld-linux");
}

static struct nvl_cell text_cell(const struct nvl_buffer *text)
{
    return text->failed || !text->size ? NVL_UNKNOWN_CELL : NVL_TEXT_CELL((char *)text->data);
}

void nvl_sites_fill(struct nvl_sites *sites, const char *stored, struct nvl_cell *cells)
{
    struct nvl_call_stack stack;
    if (spell(sites, stored, &stack)) {
        cells[0] = cells[1] = cells[2] = NVL_UNKNOWN_CELL;
        return;
    }
    const struct nvl_frame *first = stack.frames, *end = first + stack.count;
    while (first < end && is_standard(first))
        first++;
    first = first < end ? first : stack.frames;
    nvl_buffer_clear(&sites->callers);
    nvl_buffer_clear(&sites->source);
    int shown = 0;
    for (const struct nvl_frame *frame = first; frame < end && shown < CALLERS_SHOWN; frame++) {
        if (shown && is_standard(frame))
            continue;
        nvl_buffer_printf(&sites->callers, "%s", shown++ ? " < " : "");
        nvl_frame_name(&sites->callers, frame);
        if (frame->function && !strcmp(frame->function, "main"))
            break;
    }
    if (first->file)
        nvl_buffer_printf(&sites->source, "%s:%u", basename(first->file), first->line);
    else if (first->module)
        nvl_buffer_printf(&sites->source, "%s", basename(first->module));
    cells[0] = text_cell(&sites->callers);
    cells[1] = text_cell(&sites->source);
    cells[2] = text_cell(&sites->whole);
}

void nvl_sites_free(struct nvl_sites *sites)
{
    nvl_symbolizer_free(sites->symbolizer);
    nvl_map_free(&sites->by_address);
    nvl_map_free(&sites->by_reading);
    nvl_buffer_free(&sites->callers);
    nvl_buffer_free(&sites->source);
    nvl_buffer_free(&sites->whole);
}
