/* open.c - from the files that a user names to a trace. */
#include "cli.h"

#include "convert/inputs.h"

struct nvtxlite_trace *cli_open_trace(int count, char **paths)
{
    struct nvtxlite_trace *trace;
    struct nvtxlite_error error;
    if (nvl_trace_open(&(struct nvl_inputs){(size_t)count, (const char **)paths}, &trace, &error))
        cli_error("%s", error.text);
    return trace;
}
