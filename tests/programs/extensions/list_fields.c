/* Prints "EVENT <tab> FIELD <tab> TYPE <tab> VALUE" for each field of each mark: list_fields FILE
 */
#include <nvtxlite/reader.h>

#include <inttypes.h>
#include <stdio.h>

static int print_field(void *name, const struct nvtxlite_field *field)
{
    printf("%s\t%s\t%d\t", (const char *)name, field->name, field->type);
    if (field->type == NVTXLITE_FIELD_TEXT)
        printf("%s\n", field->text);
    else if (field->type == NVTXLITE_FIELD_REAL)
        printf("%g\n", field->real);
    else
        printf(field->type == NVTXLITE_FIELD_SIGNED ? "%" PRId64 "\n" : "%" PRIu64 "\n",
               field->number);
    return 0;
}

static int print_mark(void *context, const struct nvtxlite_event *event)
{
    (void)context;
    return nvtxlite_event_fields(event, NULL, print_field, (void *)event->name);
}

int main(int argc, char **argv)
{
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    struct nvtxlite_visitor visitor = {.event = print_mark,
                                       .kinds = NVTXLITE_KIND_BIT(NVTXLITE_MARK)};
    int failed =
        nvtxlite_trace_add(trace, argv[argc - 1], NULL) || nvtxlite_trace_scan(trace, &visitor);
    nvtxlite_trace_free(trace);
    return failed;
}
