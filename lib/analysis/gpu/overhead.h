/* overhead.h - telling why launches were slow, where CUDA gave the reason. */
#ifndef NVL_OVERHEAD_H
#define NVL_OVERHEAD_H

#include "analysis/print/table.h"

/* Notes how long launches in the page's window waited for room in a GPU's command buffer, if any
 * did. Returns 0 or a negative errno. */
int nvl_note_full_command_buffers(struct nvl_page *page);

#endif
