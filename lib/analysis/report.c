#include "analysis/report.h"

#include "analysis/completeness.h"
#include "analysis/print/order.h"
#include "analysis/sharing/sharing.h"
#include "base/error.h"
#include "base/text.h"
#include "trace/scan.h"

#include <errno.h>
#include <string.h>

struct report {
    const char *name, *alias, *description;
    int (*print)(struct nvl_page *page);
};

#define NVL_REPORT(name, alias, description) {#name, alias, description, nvl_report_##name},
static const struct report reports[] = {
#include "analysis/reports.def"
};

/* Takes one name off a list, which becomes NULL after the last. "none" gives a NULL report. */
static int next_report(const char **names, const struct report **found,
                       struct nvtxlite_error *error)
{
    char name[128];
    size_t length = strcspn(*names, ",");
    snprintf(name, sizeof name, "%.*s", (int)NVL_MIN(length, sizeof name), *names);
    *names = (*names)[length] ? *names + length + 1 : NULL;
    *found = NULL;
    if (!strcmp(name, "none"))
        return 0;
    struct nvl_nearest nearest = {name};
    for (const struct report *report = reports; report < reports + NVL_COUNT(reports); report++) {
        if (!strcmp(name, report->name) || (report->alias && !strcmp(name, report->alias))) {
            *found = report;
            return 0;
        }
        nvl_nearest_offer(&nearest, report->name);
    }
    nvl_nearest_offer(&nearest, "none");
    return nvl_fail(error, -EINVAL,
                    "no report is called '%s'; did you mean '%s'? `nvtxlite report -r list` names "
                    "them all",
                    name, nearest.best);
}

int nvl_reports_check(const char *names, struct nvtxlite_error *error)
{
    const struct report *report;
    int status = 0;
    while (names && !status)
        status = next_report(&names, &report, error);
    return status;
}

void nvl_reports_list(FILE *out)
{
    for (const struct report *report = reports; report < reports + NVL_COUNT(reports); report++)
        fprintf(out, "%-22s %s\n", report->name, report->description);
}

/* Prints what is not a table: as a paragraph in Markdown, and beside the data with CSV. */
static int print_remark(struct nvl_page *page, const char *text, enum nvl_tone tone)
{
    if (page->sink)
        return page->sink->remark(page->sink->context, text);
    bool markdown = page->format == NVL_FORMAT_MARKDOWN, csv = page->format == NVL_FORMAT_CSV;
    nvl_buffer_printf(&page->line, "%s", markdown ? "\n" : csv ? "nvtxlite: " : "");
    size_t start = page->line.size;
    (markdown ? nvl_text_markdown : nvl_text_terminal)(&page->line, text, SIZE_MAX);
    if (tone && !markdown && nvl_terminal_colored(csv ? stderr : page->out))
        nvl_terminal_tint(&page->line, start, tone);
    nvl_buffer_append(&page->line, "\n", 1);
    if (csv)
        fflush(page->out);
    return nvl_page_flush(page, csv ? stderr : page->out);
}

static int print_line(struct nvl_page *page, struct nvl_sentence line)
{
    return print_remark(page, line.text, line.tone);
}

static int print_notes(struct nvl_page *page)
{
    const char *notes = (const char *)page->notes.data;
    int status = page->notes.failed ? -ENOMEM : 0;
    if (page->format == NVL_FORMAT_JSON) {
        nvl_buffer_printf(&page->line, "],\"notes\":[");
        for (size_t at = 0; at < page->notes.size; at += strlen(notes + at) + 1) {
            nvl_buffer_append(&page->line, ",", at > 0);
            nvl_text_json(&page->line, notes + at);
        }
        nvl_buffer_printf(&page->line, "]}");
        return status;
    }
    for (size_t at = 0; at < page->notes.size && !status; at += strlen(notes + at) + 1)
        status = print_remark(page, notes + at, NVL_PLAIN);
    return status;
}

static int print_footer(struct nvl_page *page, const struct nvtxlite_totals *totals)
{
    int status = print_notes(page);
    if (status || !nvl_page_for_people(page))
        return status;
    return print_line(page, nvl_completeness_line(totals));
}

/* CSV shows no counts, only what is missing, so a report on the GPU need not read the ranges. */
static int find_totals(struct nvl_page *page, const struct nvtxlite_totals **totals)
{
    return (page->format == NVL_FORMAT_CSV ? nvl_trace_losses : nvtxlite_trace_totals)(page->trace,
                                                                                       totals);
}

static int print_report(struct nvl_page *page, const struct report *report)
{
    const struct nvtxlite_totals *totals;
    page->sections = 0;
    nvl_buffer_clear(&page->notes);
    if (page->format == NVL_FORMAT_JSON)
        nvl_buffer_printf(&page->line, "%s\n{\"name\":\"%s\",\"tables\":[", page->tables ? "," : "",
                          report->name);
    page->lens.applied = 0;
    int status = report->print(page);
    if (!status)
        status = nvl_share_filters(&page->lens);
    for (unsigned i = 0; i < NVL_QUERY_OPTION_COUNT; i++)
        if ((page->lens.filters & ~page->lens.applied) >> i & 1)
            nvl_page_note(page, "--%s applies to nothing in this report.",
                          nvl_query_help[i].option);
    if (!status)
        status = find_totals(page, &totals);
    return status ? status : print_footer(page, totals);
}

static int print_trace_notes(struct nvl_page *page, const struct nvtxlite_totals *totals,
                             enum nvtxlite_severity least)
{
    int status = 0;
    for (size_t i = 0; i < totals->note_count && !status; i++)
        if (totals->notes[i].severity >= least && !nvl_note_is_omission(&totals->notes[i]))
            status = print_line(page, nvl_note_line(&totals->notes[i]));
    return status;
}

static int print_ending(struct nvl_page *page)
{
    const struct nvtxlite_totals *totals;
    int status = find_totals(page, &totals);
    if (status)
        return status;
    if (page->format == NVL_FORMAT_JSON) {
        nvl_buffer_printf(&page->line, "],\n");
        nvl_completeness_json(&page->line, totals);
        nvl_buffer_printf(&page->line, "}\n");
        return nvl_page_flush(page, page->out);
    }
    if (page->format == NVL_FORMAT_CSV && !page->sink && !nvl_is_complete(totals))
        status = print_line(page, nvl_completeness_line(totals));
    return status ? status : print_trace_notes(page, totals, NVTXLITE_INFO);
}

static int finish(struct nvl_page *page, int status, struct nvtxlite_error *error)
{
    nvl_buffer_free(&page->line);
    nvl_buffer_free(&page->notes);
    status = status
                 ? nvl_fail(error, status, "cannot analyse the trace: %s", nvl_scan_failure(status))
                 : nvl_order_check(page, error);
    nvl_dict_free(&page->headings);
    nvl_lens_free(&page->lens);
    return status;
}

int nvl_reports_run(struct nvl_page *page, const char *names, const struct nvl_query *query,
                    struct nvl_sharing sharing, struct nvtxlite_error *error)
{
    int status = nvl_reports_check(names, error);
    if (!status && query)
        status = nvl_query_check(query, error);
    if (status)
        return status;
    status = nvl_lens_open(&page->lens, page->trace, query);
    page->lens.sharing = sharing;
    if (page->format == NVL_FORMAT_TABLE)
        page->width = nvl_terminal_width(page->out);
    if (page->format == NVL_FORMAT_JSON)
        nvl_buffer_printf(&page->line, "{\"reports\":[");
    while (names && !status) {
        const struct report *report;
        next_report(&names, &report, NULL);
        if (report)
            status = print_report(page, report);
    }
    return finish(page, status ? status : print_ending(page), error);
}

int nvl_reports_print(struct nvtxlite_trace *trace, const char *names,
                      const struct nvl_query *query, enum nvl_format format, FILE *out,
                      struct nvtxlite_error *error)
{
    struct nvl_page page = {.trace = trace, .out = out, .format = format};
    return nvl_reports_run(&page, names, query, (struct nvl_sharing){0}, error);
}

void nvl_page_begin(struct nvl_page *page, const char *name)
{
    if (page->format == NVL_FORMAT_TABLE && !page->width)
        page->width = nvl_terminal_width(page->out);
    if (page->format == NVL_FORMAT_JSON)
        nvl_buffer_printf(&page->line, "{\"reports\":[\n{\"name\":\"%s\",\"tables\":[", name);
}

int nvl_page_end(struct nvl_page *page, int status, const char *members,
                 struct nvtxlite_error *error)
{
    if (!status)
        status = print_notes(page);
    if (page->format == NVL_FORMAT_JSON)
        nvl_buffer_printf(&page->line, "],\n%s}\n", members);
    return finish(page, status ? status : nvl_page_flush(page, page->out), error);
}

int nvl_warnings_print(struct nvtxlite_trace *trace, FILE *out, struct nvtxlite_error *error)
{
    struct nvl_page page = {.trace = trace, .out = out};
    const struct nvtxlite_totals *totals;
    int status = nvl_trace_notes(trace, &totals);
    if (!status)
        status = print_trace_notes(&page, totals, NVTXLITE_WARNING);
    return finish(&page, status, error);
}
