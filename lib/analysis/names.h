/* names.h - what GPU work is called, and folding the numbers out of a name. */
#ifndef NVL_ANALYSIS_NAMES_H
#define NVL_ANALYSIS_NAMES_H

#include <nvtxlite/event.h>

/* Returns nsys's label for a kernel, copy, memset or graph, to free(), or NULL. */
char *nvl_operation_label(const struct nvtxlite_event *event);

/* In place: "step 12" becomes "step #". Digits inside a word, as in "conv2d", stay. */
void nvl_name_fold(char *name);

#endif
