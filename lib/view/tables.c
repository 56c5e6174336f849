#include "view/tables.h"

#include "analysis/report.h"
#include "base/error.h"
#include "base/text.h"
#include "view/answers.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_ROWS 10000 /* of each table in a single file */

#define NVL_REPORT(name, alias, description) {#name, description},
static const char *const reports[][2] = {
#include "analysis/reports.def"
};

static void put_key(struct nvl_buffer *out, size_t report)
{
    nvl_buffer_printf(out, "%s\"%s\":", report ? "," : "{", reports[report][0]);
}

int nvl_answer_report_list(struct nvl_buffer *out)
{
    for (size_t i = 0; i < NVL_COUNT(reports); i++) {
        put_key(out, i);
        nvl_text_json(out, reports[i][1]);
    }
    nvl_put(out, "}");
    return 0;
}

int nvl_answer_report(struct nvtxlite_trace *trace, const char *name, const struct nvl_query *query,
                      struct nvl_buffer *out, struct nvtxlite_error *error)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return nvl_fail(error, -ENOMEM, "out of memory");
    int status = nvl_reports_print(trace, name, query, NVL_FORMAT_JSON, stream, error);
    bool failed = ferror(stream);
    if (fclose(stream) || failed)
        status = nvl_fail(error, -ENOMEM, "out of memory");
    if (!status)
        nvl_buffer_append(out, text, size);
    free(text);
    return status;
}

static void put_whole(struct nvtxlite_trace *trace, const char *name, bool fold,
                      struct nvl_buffer *out)
{
    struct nvtxlite_error error;
    if (nvl_answer_report(trace, name, &(struct nvl_query){.top = MAX_ROWS, .fold = fold}, out,
                          &error))
        nvl_text_json(out, error.text);
}

int nvl_answer_all_reports(struct nvtxlite_trace *trace, struct nvl_buffer *out)
{
    for (size_t i = 0; i < NVL_COUNT(reports); i++) {
        put_key(out, i);
        put_whole(trace, reports[i][0], false, out);
    }
    nvl_put(out, ",\"summary --fold\":");
    put_whole(trace, "summary", true, out);
    nvl_put(out, "}");
    return 0;
}
