/* info.c - nvtxlite info. */
#include "cli.h"

#include "analysis/completeness.h"
#include "analysis/units.h"
#include "base/text.h"
#include "trace/trace.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LISTED 32 /* processes, for people */

static const struct {
    enum nvtxlite_kind kind;
    const char *key, *label;
} counted[] = {
    {NVTXLITE_MARK, "marks", "Marks"},
    {NVTXLITE_KERNEL, "kernels", "Kernels"},
    {NVTXLITE_MEMCPY, "memcpys", "Memcpys"},
    {NVTXLITE_MEMSET, "memsets", "Memsets"},
    {NVTXLITE_CUDA_API, "cuda_calls", "CUDA calls"},
};

static const char *ending_name(const struct nvtxlite_process *process)
{
    static const char *const names[] = {"unknown", "exit", "signal", "exec", "vanished"};
    return names[process->ending < NVL_COUNT(names) ? process->ending : 0];
}

static bool has_code(const struct nvtxlite_process *process)
{
    return process->ending == NVTXLITE_ENDING_EXIT || process->ending == NVTXLITE_ENDING_SIGNAL;
}

struct listing {
    NVL_ARRAY(const struct nvtxlite_process *) processes;
};

/* The recorder has an entry of its own for the program that was launched. That one is left out
 * when the program recorded too, and its entry tells the same ending. */
static int list_processes(const struct nvtxlite_trace *trace, struct listing *listing)
{
    struct nvl_map recorded = {0};
    int status = 0;
    for (size_t i = 0; i < trace->processes.count && !status; i++) {
        const struct nvtxlite_process *process = &trace->processes.items[i]->public;
        if (trace->processes.items[i]->active)
            status = nvl_map_put(&recorded, process->pid, (uintptr_t)process->host, i + 1);
    }
    for (uint32_t i = 0; i < trace->processes.count && !status; i++) {
        const struct nvtxlite_process *process = &trace->processes.items[i]->public;
        uint64_t found = nvl_map_get(&recorded, process->pid, (uintptr_t)process->host);
        const struct nvtxlite_process *twin =
            found ? nvtxlite_trace_process(trace, found - 1) : NULL;
        if (!trace->processes.items[i]->active && twin && twin->ending == process->ending &&
            twin->ending_code == process->ending_code)
            continue;
        const struct nvtxlite_process **place = NVL_ARRAY_PUSH(listing->processes);
        if (place)
            *place = process;
        else
            status = -ENOMEM;
    }
    nvl_map_free(&recorded);
    return status;
}

static void put_json(struct nvl_buffer *out, const struct listing *listing,
                     const struct nvtxlite_totals *totals)
{
    nvl_buffer_printf(out,
                      "{\"bytes\":%" PRIu64 ",\"duration_ns\":%" PRId64 ",\"ranges\":%" PRIu64 ",",
                      totals->bytes, totals->end - totals->start, totals->ranges);
    for (size_t i = 0; i < NVL_COUNT(counted); i++)
        nvl_buffer_printf(out, "\"%s\":%" PRIu64 ",", counted[i].key,
                          totals->kinds[counted[i].kind]);
    nvl_completeness_json(out, totals);
    nvl_buffer_printf(out, ",\n\"process_list\":[");
    for (size_t i = 0; i < listing->processes.count; i++) {
        const struct nvtxlite_process *process = listing->processes.items[i];
        nvl_buffer_printf(out,
                          "%s\n{\"pid\":%" PRId64 ",\"parent\":%" PRId64 ",\"name\":", i ? "," : "",
                          process->pid, process->parent);
        nvl_text_json(out, process->name);
        nvl_buffer_printf(out, ",\"host\":");
        nvl_text_json(out, process->host);
        nvl_buffer_printf(out, ",\"clock\":");
        nvl_text_json(out, process->clock);
        if (process->rank >= 0)
            nvl_buffer_printf(out, ",\"rank\":%" PRId64, process->rank);
        if (has_code(process))
            nvl_buffer_printf(out, ",\"code\":%" PRId64, process->ending_code);
        nvl_buffer_printf(out, ",\"ending\":\"%s\"}", ending_name(process));
    }
    nvl_buffer_printf(out, "]}\n");
}

static void put_word(struct nvl_buffer *out, const char *before, const char *text)
{
    nvl_buffer_printf(out, "%s", *text ? before : "");
    nvl_text_terminal(out, text, SIZE_MAX);
}

static void put_text(struct nvl_buffer *out, const struct listing *listing,
                     const struct nvtxlite_totals *totals)
{
    nvl_buffer_printf(out, "Size        %s\nDuration    %s\nRanges      %s\n",
                      nvl_show_bytes((double)totals->bytes).text,
                      nvl_show_time((double)(totals->end - totals->start)).text,
                      nvl_show_integer((int64_t)totals->ranges).text);
    for (size_t i = 0; i < NVL_COUNT(counted); i++)
        nvl_buffer_printf(out, "%-12s%s\n", counted[i].label,
                          nvl_show_integer((int64_t)totals->kinds[counted[i].kind]).text);
    for (size_t i = 0; i < NVL_MIN(listing->processes.count, MAX_LISTED); i++) {
        const struct nvtxlite_process *process = listing->processes.items[i];
        nvl_buffer_printf(out, "%-12s%" PRId64, i ? "" : "Processes", process->pid);
        put_word(out, " ", process->name);
        put_word(out, " on ", process->host);
        if (process->rank >= 0)
            nvl_buffer_printf(out, ", rank %" PRId64, process->rank);
        put_word(out, ", clock ", process->clock);
        put_word(out, ", ending: ", ending_name(process));
        if (has_code(process))
            nvl_buffer_printf(out, " %" PRId64, process->ending_code);
        nvl_buffer_printf(out, "\n");
    }
    if (listing->processes.count > MAX_LISTED)
        nvl_buffer_printf(out, "%12s... and more; -f json gives all.\n", "");
    put_word(out, "\n", nvl_completeness_line(totals).text);
    for (size_t i = 0; i < totals->note_count; i++)
        put_word(out, "\n", nvl_note_line(&totals->notes[i]).text);
    nvl_buffer_printf(out, "\n");
}

int cli_info(int argc, char **argv)
{
    const char *format = "text";
    const struct cli_flag flags[] = {
        {"format", 'f', "FORMAT", "Output format", &format, "text,json", format},
        {NULL},
    };
    const struct cli_syntax syntax = {"info", "FILE...", "Says what traces hold.", flags};
    int first = cli_parse(&syntax, argc, argv);
    struct nvtxlite_trace *trace = cli_open_trace(argc - first, argv + first);
    if (!trace)
        return CLI_FAILED;
    const struct nvtxlite_totals *totals;
    struct nvl_buffer out = {0};
    struct listing listing = {0};
    int status = nvtxlite_trace_totals(trace, &totals);
    if (!status)
        status = list_processes(trace, &listing);
    if (!status)
        (strcmp(format, "json") ? put_text : put_json)(&out, &listing, totals);
    if (status || out.failed)
        status =
            cli_error("cannot read the trace: %s", status ? strerror(-status) : "out of memory");
    else
        fwrite(out.data, 1, out.size, stdout);
    free(listing.processes.items);
    nvl_buffer_free(&out);
    nvtxlite_trace_free(trace);
    return status;
}
