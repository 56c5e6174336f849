/* Prints each event of a trace but its ranges, as tab-separated kind, name, start, end and slots.
 */
#include <nvtxlite/reader.h>

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

static int print(void *unused, const struct nvtxlite_event *event)
{
    (void)unused;
    printf("%d\t%s\t%" PRId64 "\t%" PRId64, event->kind, event->name, event->start, event->end);
    for (size_t i = 0; i < NVTXLITE_MAX_FIELDS; i++) {
        if (event->kind == NVTXLITE_DEVICE && i * 8 == offsetof(union nvtxlite_fields, device.uuid))
            printf("\t%s", event->fields->device.uuid);
        else
            printf("\t%" PRIu64, event->fields->slot[i]);
    }
    return putchar('\n') < 0;
}

int main(int argc, char **argv)
{
    struct nvtxlite_error error = {"usage: list_events TRACE"};
    struct nvtxlite_visitor visitor = {.event = print, .kinds = NVTXLITE_ALL_KINDS};
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    int failed = argc != 2 || !trace || nvtxlite_trace_add(trace, argv[1], &error) ||
                 nvtxlite_trace_scan(trace, &visitor);
    if (failed)
        fprintf(stderr, "%s\n", error.text);
    nvtxlite_trace_free(trace);
    return failed;
}
