/* wide.h - wide strings as UTF-8, whatever the locale. Signal-safe; keeps errno. */
#ifndef NVL_WIDE_H
#define NVL_WIDE_H

#include <stddef.h>

/* Room for one converted string. A long one is mapped, since a handler's stack may be small. */
struct nvl_narrow {
    char *mapped;
    char local[512];
};

/* Converts `text`, which may be NULL; a unit that is no character becomes U+FFFD. Stops just past
 * the longest name that can be kept. The result lasts until nvl_narrow_free(). */
const char *nvl_narrow(struct nvl_narrow *room, const wchar_t *text);

void nvl_narrow_free(struct nvl_narrow *room);

/* Declares room that is freed at the end of its block. */
#define NVL_NARROW_ROOM(name)                                                                      \
    struct nvl_narrow name __attribute__((cleanup(nvl_narrow_free)));                              \
    (name).mapped = NULL

#endif
