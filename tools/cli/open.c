/* open.c - from the files that a user names to a trace. */
#include "cli.h"

#include "convert/import.h"

struct nvtxlite_trace *cli_open_trace(int count, char **paths)
{
    if (count < 1) {
        cli_error("name a trace to read; `nvtxlite PROGRAM` records one");
        return NULL;
    }
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    if (!trace)
        cli_error("out of memory");
    for (int i = 0; trace && i < count; i++) {
        struct nvtxlite_error error;
        if (nvl_trace_add_any(trace, paths[i], NULL, &error)) {
            cli_error("%s", error.text);
            nvtxlite_trace_free(trace);
            return NULL;
        }
    }
    return trace;
}
