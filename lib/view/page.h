/* page.h - the viewer's page, which the build makes from tools/viewer. */
#ifndef NVL_VIEW_PAGE_H
#define NVL_VIEW_PAGE_H

#include "base/buffer.h"

#include <nvtxlite/event.h>

/* One HTML file with its script and styles. Markup may be appended to it. */
extern const char nvl_viewer_page[];

/* Returns -ENOTSUP, and what to install, if this build has no page. */
int nvl_viewer_page_check(struct nvtxlite_error *error);

/* Appends what a page's title says of one of `count` files or folders. */
void nvl_view_title(struct nvl_buffer *title, const char *path, size_t index, size_t count);

#endif
