#include "report/info.h"

#include "base/json_writer.h"
#include "base/units.h"
#include "report/completeness.h"
#include "trace/ending.h"

#include <inttypes.h>

#define MAX_LISTED 32 /* processes, for people */

static const struct {
    enum nvtxlite_kind kind;
    const char *key, *label;
} counted[] = {
#define NVL_KIND(kind, traits, key, label, ...) {NVTXLITE_##kind, key, label},
#include "base/event_kinds.def"
};

#define BIT(kind) NVTXLITE_KIND_BIT(NVTXLITE_##kind)
#define SHOWN_IF_ZERO (BIT(MARK) | BIT(KERNEL) | BIT(MEMCPY) | BIT(MEMSET) | BIT(CUDA_API))

static const struct nvtxlite_process *next_listed(struct nvtxlite_trace *trace, uint32_t *next)
{
    const struct nvtxlite_process *process;
    do
        process = nvtxlite_trace_process(trace, (*next)++);
    while (process && process->silent);
    return process;
}

void nvl_info_json(struct nvl_buffer *out, struct nvtxlite_trace *trace,
                   const struct nvtxlite_totals *totals)
{
    nvl_json_begin_object(out, NULL);
    nvl_json_put_uint(out, "bytes", totals->bytes);
    nvl_json_put_int(out, "duration_ns", totals->end - totals->start);
    nvl_json_put_uint(out, "ranges", totals->ranges);
    for (size_t i = 0; i < NVL_COUNT(counted); i++)
        if (counted[i].key)
            nvl_json_put_uint(out, counted[i].key, totals->kinds[counted[i].kind]);
    nvl_completeness_json(out, totals);
    nvl_json_line(out, false);
    nvl_json_begin_array(out, "process_list");
    const struct nvtxlite_process *process;
    for (uint32_t i = 0, next = 0; (process = next_listed(trace, &next)); i++) {
        nvl_json_line(out, !i);
        nvl_json_begin_object(out, NULL);
        nvl_json_put_int(out, "pid", process->pid);
        nvl_json_put_int(out, "parent", process->parent);
        nvl_json_put_string(out, "name", process->name);
        nvl_json_put_string(out, "host", process->host);
        nvl_json_put_string(out, "clock", process->clock);
        if (process->rank >= 0)
            nvl_json_put_int(out, "rank", process->rank);
        if (nvl_ending_has_code(process))
            nvl_json_put_int(out, "code", process->ending_code);
        nvl_json_put_string(out, "ending", nvl_ending_name(process));
        nvl_json_end(out, "}");
    }
    nvl_json_end(out, "]}\n");
}

static void put_word(struct nvl_buffer *out, const char *before, const char *text)
{
    nvl_buffer_printf(out, "%s", *text ? before : "");
    nvl_text_terminal(out, text, SIZE_MAX);
}

void nvl_info_text(struct nvl_buffer *out, struct nvtxlite_trace *trace,
                   const struct nvtxlite_totals *totals)
{
    nvl_buffer_printf(out, "Size        %s\nDuration    %s\nRanges      %s\n",
                      nvl_format_bytes((double)totals->bytes).text,
                      nvl_format_time((double)(totals->end - totals->start)).text,
                      nvl_format_integer((int64_t)totals->ranges).text);
    for (size_t i = 0; i < NVL_COUNT(counted); i++)
        if (counted[i].label &&
            (totals->kinds[counted[i].kind] || SHOWN_IF_ZERO >> counted[i].kind & 1))
            nvl_buffer_printf(out, "%-12s%s\n", counted[i].label,
                              nvl_format_integer((int64_t)totals->kinds[counted[i].kind]).text);
    const struct nvtxlite_process *process;
    uint32_t next = 0;
    for (uint32_t i = 0; i < MAX_LISTED && (process = next_listed(trace, &next)); i++) {
        nvl_buffer_printf(out, "%-12s%" PRId64, i ? "" : "Processes", process->pid);
        put_word(out, " ", process->name);
        put_word(out, " on ", process->host);
        if (process->rank >= 0)
            nvl_buffer_printf(out, ", rank %" PRId64, process->rank);
        put_word(out, ", clock ", process->clock);
        put_word(out, ", ending: ", nvl_ending_name(process));
        if (nvl_ending_has_code(process))
            nvl_buffer_printf(out, " %" PRId64, process->ending_code);
        nvl_buffer_printf(out, "\n");
    }
    if (next_listed(trace, &next))
        nvl_buffer_printf(out, "%12s... and more; -f json gives all.\n", "");
    put_word(out, "\n", nvl_completeness_line(totals).text);
    for (size_t i = 0; i < totals->note_count; i++)
        if (!nvl_note_is_omission(&totals->notes[i]))
            put_word(out, "\n", nvl_note_line(&totals->notes[i]).text);
    nvl_buffer_printf(out, "\n");
}
