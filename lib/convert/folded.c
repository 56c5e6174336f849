/* folded.c - CPU samples for flame graphs: the open ranges, then the frames, then microseconds. */
#include "analysis/samples.h"
#include "base/error.h"
#include "base/text.h"
#include "convert/export.h"
#include "stream/distribution.h"
#include "trace/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct line {
    const char *text;
    int64_t time;
};

struct folding {
    struct nvtxlite_trace *trace;
    struct nvl_samples samples;
    struct nvl_dict texts; /* numbered like `lines` */
    NVL_ARRAY(struct line) lines;
    NVL_ARRAY(uint32_t) labels;
    struct nvl_buffer name, line;
};

/* Moves `name` to the line. The format has no escapes. */
static void add_name(struct folding *folding)
{
    struct nvl_buffer *line = &folding->line;
    nvl_buffer_append(line, ";", line->size > 0);
    size_t start = line->size;
    line->failed |= folding->name.failed;
    if (!line->failed)
        nvl_text_utf8(line, folding->name.size ? (const char *)folding->name.data : "(unnamed)");
    for (size_t i = start; i < line->size; i++)
        if (line->data[i] == ';' || line->data[i] < ' ' || line->data[i] == 0x7f)
            line->data[i] = line->data[i] == ';' ? ',' : ' ';
    nvl_buffer_clear(&folding->name);
}

static int fold(struct folding *folding, const struct nvl_bin *bin)
{
    const struct nvl_path *paths = folding->samples.paths.items;
    struct nvl_stack stack;
    if (nvl_samples_frames(&folding->samples, bin, &stack))
        return -ENOMEM;
    nvl_buffer_clear(&folding->line);
    for (uint32_t path = bin->path; path; path = paths[path].parent) {
        uint32_t *label = NVL_ARRAY_PUSH(folding->labels);
        if (!label)
            return -ENOMEM;
        *label = paths[path].label;
    }
    while (folding->labels.count) {
        const char *domain, *name;
        nvtxlite_trace_label(folding->trace, folding->labels.items[--folding->labels.count],
                             &domain, &name);
        nvl_buffer_printf(&folding->name, "%s%s%s", domain, *domain ? ":" : "", name);
        add_name(folding);
    }
    for (size_t i = stack.count; i--;) {
        nvl_samples_function(&folding->name, &stack.frames[i]);
        add_name(folding);
    }
    int64_t number = folding->line.failed
                         ? -1
                         : nvl_dict_add(&folding->texts, 0, folding->line.data, folding->line.size);
    struct line *line = number < 0 ? NULL : NVL_ARRAY_AT(folding->lines, number);
    if (line)
        *line = (struct line){nvl_dict_text(&folding->texts, (size_t)number),
                              nvl_add_capped(line->time, bin->time)};
    return line ? 0 : -ENOMEM;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(((const struct line *)left)->text, ((const struct line *)right)->text);
}

static int write_lines(struct folding *folding, struct nvl_output *output)
{
    const char *note;
    for (size_t i = 0; (note = nvl_symbolizer_note(folding->samples.symbolizer, i)); i++)
        nvl_trace_note(folding->trace, "symbols", NVTXLITE_WARNING, "%s", note);
    qsort(folding->lines.items, folding->lines.count, sizeof(struct line), by_text);
    for (size_t i = 0; i < folding->lines.count && !nvl_output_check(output); i++)
        nvl_buffer_printf(&output->buffer, "%s %" PRId64 "\n", folding->lines.items[i].text,
                          folding->lines.items[i].time / 1000);
    return output->status;
}

static int write_folded(struct nvtxlite_trace *trace, struct nvl_output *output,
                        struct nvtxlite_error *error)
{
    struct folding folding = {trace};
    struct nvl_lens lens;
    int status = nvl_lens_open(&lens, trace, NULL);
    if (!status)
        status = nvl_samples_load(&folding.samples, &lens);
    for (size_t i = 0; i < folding.samples.bins.count && !status; i++)
        status = fold(&folding, &folding.samples.bins.items[i]);
    if (status)
        nvl_fail(error, status, "cannot read the trace: %s", nvl_scan_failure(status));
    else if (!folding.lines.count)
        status = nvl_fail(error, -ENODATA, "the trace has no CPU samples; record with -s cpu");
    else
        status = write_lines(&folding, output);
    nvl_samples_free(&folding.samples);
    nvl_lens_free(&lens);
    nvl_dict_free(&folding.texts);
    nvl_buffer_free(&folding.name);
    nvl_buffer_free(&folding.line);
    free(folding.lines.items);
    free(folding.labels.items);
    return status;
}

const struct nvl_exporter nvl_folded_exporter = {"folded", ".folded", false, write_folded};
