/* exporters.h - every format that a trace can be written in: those of lib/export, and the viewer's
 * HTML. */
#ifndef NVL_VIEW_EXPORTERS_H
#define NVL_VIEW_EXPORTERS_H

#include "export/export.h"

nvl_export_function nvl_export_html;

/* Ends with NULL. */
extern const struct nvl_exporter *const nvl_exporters[];

#endif
