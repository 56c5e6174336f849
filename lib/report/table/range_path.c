#include "report/table/range_path.h"

#include <string.h>

#define MAX_LEVELS 6

static void prepend(struct nvl_buffer *text, const char *word)
{
    size_t size = strlen(word);
    if (!nvl_buffer_reserve(text, size))
        return;
    memmove(text->data + size, text->data, text->size);
    memcpy(text->data, word, size); /* NOLINT(bugprone-not-null-terminated-result) */
    text->size += size;
}

bool nvl_path_text_add(struct nvl_path_text *trail, const char *domain, const char *name)
{
    bool fits = trail->levels < MAX_LEVELS;
    if (trail->levels++) {
        prepend(&trail->text, " > ");
    } else {
        trail->text.size = 0;
        nvl_buffer_append(&trail->text, "", 1);
    }
    prepend(&trail->text, !fits ? "..." : *name ? name : "(no name)");
    if (fits && *domain) {
        prepend(&trail->text, ":");
        prepend(&trail->text, domain);
    }
    return fits;
}

const char *nvl_path_text_take(struct nvl_path_text *trail)
{
    bool empty = !trail->levels || trail->text.failed;
    trail->levels = 0;
    return empty ? "" : (const char *)trail->text.data;
}
