/* Prints what the reader finds in a trace: a line of JSON for each event, and for each range that
 * was closed or left open. Each byte of a text becomes the character with that number. */
#include <nvtxlite/reader.h>

#include "base/schema.h"

#include <inttypes.h>
#include <stdio.h>

static void print_text(const char *before, const char *text)
{
    printf("%s\"", before);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        printf("\\u%04x", *at);
    putchar('"');
}

static void print_slots(const char *key, unsigned kind, const union nvtxlite_fields *fields)
{
    printf(",\"%s\":", key);
    for (unsigned i = 0; i < NVTXLITE_MAX_FIELDS; i++) {
        if (nvl_kind_texts(kind) >> i & 1 && fields->text[i] && fields->text[i][0])
            print_text(i ? "," : "[", fields->text[i]);
        else
            printf("%s%" PRIu64, i ? "," : "[",
                   nvl_kind_texts(kind) >> i & 1 ? 0 : fields->slot[i]);
    }
    putchar(']');
}

static void print_members(const struct nvtxlite_event *event)
{
    const struct nvtxlite_process *process = event->thread->process;
    printf("{\"kind\":%d,\"start\":%" PRId64 ",\"end\":%" PRId64 ",\"flags\":%d,\"color\":%u,"
           "\"category\":%u,\"payload_type\":%d,\"thread\":%" PRId64,
           event->kind, event->start, event->end, event->flags, event->color, event->category,
           event->payload_type, event->thread->tid);
    print_text(",\"name\":", event->name);
    print_text(",\"domain\":", event->domain);
    printf(",\"process\":[%" PRIu64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64,
           process->id, process->pid, process->parent, process->rank, process->start,
           process->wall_offset);
    print_text(",", process->name);
    print_text(",", process->host);
    print_text(",", process->clock);
    putchar(']');
    print_slots("slots", event->kind, event->fields);
}

static int print_event(void *unused, const struct nvtxlite_event *event)
{
    (void)unused;
    print_members(event);
    return puts("}") < 0;
}

static int print_range(void *unused, struct nvtxlite_range *range)
{
    (void)unused;
    if (range->state == NVTXLITE_RANGE_LOST)
        return 0;
    print_members(&range->event);
    if (range->state == NVTXLITE_RANGE_CLOSED) {
        print_slots("end_slots", range->event.kind, range->end_fields);
        printf(",\"end_thread\":%" PRId64, range->end_thread->tid);
    }
    return puts("}") < 0;
}

int main(int argc, char **argv)
{
    struct nvtxlite_error error = {"usage: list_events TRACE"};
    struct nvtxlite_visitor visitor = {
        .leave = print_range, .event = print_event, .kinds = NVTXLITE_ALL_KINDS};
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    int failed = argc != 2 || !trace || nvtxlite_trace_add(trace, argv[1], &error) ||
                 nvtxlite_trace_scan(trace, &visitor);
    if (failed)
        fprintf(stderr, "%s\n", error.text);
    nvtxlite_trace_free(trace);
    return failed;
}
