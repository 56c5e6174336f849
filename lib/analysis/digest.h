/* digest.h - the postmortem for people: what is abnormal first, and short however large the job. */
#ifndef NVL_DIGEST_H
#define NVL_DIGEST_H

#include "analysis/print/table.h"
#include "analysis/remains.h"

/* Returns 0 or -ENOMEM. */
int nvl_digest_print(struct nvl_page *page, const struct nvl_remains *remains);

#endif
