/* count_steps TRACE: prints how many ranges there are; fails unless the Nth is "step N". */
#include <nvtxlite/reader.h>

#include <err.h>
#include <stdio.h>
#include <string.h>

static int leave(void *context, struct nvtxlite_range *range)
{
    int *count = context;
    char expected[32];
    sprintf(expected, "step %d", (*count)++);
    if (strcmp(range->event.name, expected))
        errx(1, "'%s' in place of '%s'", range->event.name, expected);
    return 0;
}

int main(int argc, char **argv)
{
    int count = 0;
    struct nvtxlite_error error = {"cannot scan"};
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    if (nvtxlite_trace_add(trace, argv[argc - 1], &error) ||
        nvtxlite_trace_scan(trace, &(struct nvtxlite_visitor){.context = &count, .leave = leave}))
        errx(1, "%s", error.text);
    nvtxlite_trace_free(trace);
    return printf("%d\n", count) < 0;
}
