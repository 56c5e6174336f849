#include "view/exporters.h"

#define NVL_EXPORTER(name, suffix, binary)                                                         \
    &(const struct nvl_exporter){#name, suffix, binary, nvl_export_##name},
const struct nvl_exporter *const nvl_exporters[] = {
#include "export/exporters.def"
    NVL_EXPORTER(html, ".html", false) NULL,
};
