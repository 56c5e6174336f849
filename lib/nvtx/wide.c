#include "nvtx/wide.h"

#include "shm/names.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define SLACK 8 /* a last character, the mark of a cut, and the NUL */
#define MAPPED_BYTES (NVL_MAX_NAME + 1 + SLACK)

static char *encode(char *out, uint32_t code)
{
    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        code = 0xfffd;
    int later = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80 >> later | code >> 6 * later);
    while (later--)
        *out++ = (char)(0x80 | (code >> 6 * later & 0x3f));
    return out;
}

/* Returns whether all of the text fitted; if not, an ellipsis ends it. */
static bool convert(char *out, size_t size, const wchar_t *text)
{
    for (const char *limit = out + size - SLACK; *text && out < limit; text++) {
        if ((uint32_t)*text < 0x80)
            *out++ = (char)*text;
        else
            out = encode(out, (uint32_t)*text);
    }
    *(*text ? encode(out, 0x2026) : out) = '\0';
    return !*text;
}

const char *nvl_narrow(struct nvl_narrow *room, const wchar_t *text)
{
    if (convert(room->local, sizeof room->local, text ? text : L""))
        return room->local;
    int saved = errno;
    char *mapped =
        mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved;
    if (mapped == MAP_FAILED)
        return room->local;
    convert(mapped, MAPPED_BYTES, text);
    return room->mapped = mapped;
}

void nvl_narrow_free(struct nvl_narrow *room)
{
    if (room->mapped)
        munmap(room->mapped, MAPPED_BYTES);
}
