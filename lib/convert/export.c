#include "convert/export.h"

#define NVL_EXPORTER(name, suffix, binary)                                                         \
    &(const struct nvl_exporter){#name, suffix, binary, nvl_export_##name},
const struct nvl_exporter *const nvl_exporters[] = {
#include "convert/exporters.def"
    NULL,
};
