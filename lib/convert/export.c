#include "convert/export.h"

const struct nvl_exporter *const nvl_exporters[] = {
    &nvl_perfetto_exporter,
    &nvl_chrome_exporter,
    NULL,
};
