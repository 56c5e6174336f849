#include "convert/export.h"

const struct nvl_exporter *const nvl_exporters[] = {
    &nvl_perfetto_exporter, &nvl_chrome_exporter, /* before json, whose suffix it shares */
    &nvl_sqlite_exporter,   &nvl_csv_exporter,    &nvl_json_exporter,
    &nvl_folded_exporter,   &nvl_html_exporter,   NULL,
};
