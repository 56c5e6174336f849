#include "view/page.h"

#include "base/error.h"

#include <errno.h>
#include <string.h>

__asm__(".pushsection .rodata\n"
        ".globl nvl_viewer_page\n"
        ".hidden nvl_viewer_page\n"
        "nvl_viewer_page:\n"
        ".incbin \"" NVL_PAGE_FILE "\"\n"
        ".byte 0\n"
        ".popsection");

int nvl_viewer_page_check(struct nvtxlite_error *error)
{
    return nvl_viewer_page[0] ? 0
                              : nvl_fail(error, -ENOTSUP,
                                         "this nvtxlite was built without its viewer; install "
                                         "Node.js 20 or later with npm, run `npm ci` in the source "
                                         "folder, and build again");
}

void nvl_view_title(struct nvl_buffer *title, const char *path, size_t index, size_t count)
{
    const size_t shown = 3;
    if (index < shown)
        nvl_buffer_printf(title, "%s%s", index ? ", " : "",
                          *basename(path) ? basename(path) : path);
    else if (index == shown)
        nvl_buffer_printf(title, " and %zu more", count - shown);
}
