/* man.c - the man page, nvtxlite(1), in roff. */
#include "describe.h"

#include "model/catalog.h"
#include "shm/options.h"

#include <string.h>

/* Prints a line of text, in which `backquotes` make bold. */
static void put_line(const char *text)
{
    bool bold = false;
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '`')
            fputs((bold = !bold) ? "\\fB" : "\\fR", stdout);
        else if (*text == '-' || *text == '\\' || *text == '\'')
            fputs(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : "\\(aq", stdout);
        else
            printf("%c%s", *text, *text == ',' && text[1] != ' ' ? "\\:" : "");
    }
    putchar('\n');
}

static void put_built(struct nvl_buffer *text)
{
    nvl_buffer_append(text, "", 1);
    put_line(text->failed ? "" : (const char *)text->data);
    nvl_buffer_free(text);
}

static void put_item(const char *name, const char *meaning)
{
    struct nvl_buffer text = {0};
    puts(".TP");
    nvl_buffer_printf(&text, "`%s`", name);
    put_built(&text);
    put_line(meaning);
}

static void put_flag(const struct cli_syntax *syntax, const struct cli_flag *flag)
{
    struct nvl_buffer text = {0};
    puts(".TP");
    if (flag->letter)
        nvl_buffer_printf(&text, "`-%c`, ", flag->letter);
    nvl_buffer_printf(&text, "`--%s` %s", flag->name, flag->argument ? flag->argument : "");
    put_built(&text);
    cli_flag_help(&text, flag);
    for (const struct nvl_option *option = nvl_options; option->name; option++)
        if (!strcmp(syntax->name, "run") && !strcmp(option->name, flag->name))
            nvl_buffer_printf(&text, " [`%s`]", option->variable);
    put_built(&text);
}

static void put_usage(const struct cli_syntax *syntax, void *context)
{
    (void)context;
    struct nvl_buffer text = {0};
    nvl_buffer_printf(&text, "`nvtxlite %s` %s%s", syntax->name, syntax->flags ? "[options] " : "",
                      syntax->operands);
    put_built(&text);
    puts(".br");
}

static void put_command(const struct cli_syntax *syntax, void *context)
{
    (void)context;
    printf(".SS %s\n", syntax->name);
    put_line(syntax->about);
    for (const struct cli_flag *flag = syntax->flags; flag && flag->name; flag++)
        put_flag(syntax, flag);
}

static void put_description(void)
{
    puts(".SH DESCRIPTION");
    put_line("`nvtxlite` records a program's NVTX ranges, GPU work, counters and call stacks into "
             "one trace file, and shows where the time went. The word `run` may be left out. Every "
             "command that reads a trace also reads the profiles that `import` does.");
    puts(".PP");
    put_line("A program also records itself if it is linked with `-lnvtxlite`, or if "
             "`NVTX_INJECTION64_PATH` names libnvtxlite.so. It then takes its options from the "
             "variables that stand in brackets under `run`.");
}

static void put_sql_tables(void)
{
    puts(".SH SQL TABLES");
    for (size_t i = 0; i < NVL_TABLE_COUNT; i++) {
        const struct nvl_model_table *table = &nvl_model_tables[i];
        printf(".SS %s\n", table->name);
        put_line(table->help);
        for (size_t column = 0; column < table->column_count; column++)
            put_item(table->columns[column].name, table->columns[column].help);
    }
}

static void put_ending(void)
{
    puts(".SH ENVIRONMENT");
    put_item("NVTXLITE_DISABLE", "1 turns a linked or injected program's recording off.");
    put_item("NVTXLITE_DEBUG_DIR", "Another folder to search for binaries and debug information.");
    put_item("NVTXLITE_PROGRESS_DELAY",
             "How long work lasts before a terminal gets a progress bar (default 500ms).");
    put_item("NO_COLOR", "Any text turns colour off. `TERM=dumb` turns progress bars off too.");
    puts(".SH EXIT STATUS");
    put_line(
        "`run` exits as the program did: 128+N after signal N, and 127 if it was not found. "
        "`diff --fail-over` exits 1 on a regression, and 3 if it cannot tell. An error exits 2.");
    puts(".SH EXAMPLES");
    put_item("nvtxlite -o run ./app", "Record, print the tables, and keep the trace in run.nvtl.");
    put_item("nvtxlite report -r nvtx_sum -f csv run.nvtl", "Print a table as nsys does.");
    put_item("nvtxlite sql 'SELECT name, sum(duration) FROM gpu_ops GROUP BY 1' run.nvtl",
             "Add up the GPU's time by name.");
    put_item("nvtxlite export -o run.html run.nvtl", "Put the viewer and the trace in one file.");
    puts(".SH SEE ALSO");
    put_line("The manual, in share/doc/nvtxlite under the installation's prefix.");
}

int cli_man(void)
{
    puts(".TH NVTXLITE 1 \"\" \"nvtxlite " NVL_VERSION "\" \"User Commands\"\n.nh\n.ad l\n"
         ".SH NAME\nnvtxlite \\- record NVTX ranges and GPU work, and show where the time went\n"
         ".SH SYNOPSIS");
    for (const struct cli_command *command = cli_commands; command->name; command++)
        cli_describe(command, put_usage, NULL);
    put_line("`nvtxlite` [COMMAND] `--help`");
    puts(".br");
    put_line("`nvtxlite --version`");
    put_description();
    puts(".SH COMMANDS");
    for (const struct cli_command *command = cli_commands; command->name; command++)
        cli_describe(command, put_command, NULL);
    puts(".SH REPORTS");
#define NVL_REPORT(name, alias, kinds, description) put_item(#name, description);
#include "report/reports.def"
    put_sql_tables();
    put_ending();
    return 0;
}
