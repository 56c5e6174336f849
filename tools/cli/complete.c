/* complete.c - what may follow on a command line, for the scripts in tools/completion.
 *
 * The arguments are the words after `nvtxlite`, up to the cursor. The answer is two lines or more:
 *
 *   words              the part of the last word to keep, then NAME<tab>HELP for each ending
 *   files, folders     the part to keep
 *   pids               an empty line
 *   program            which argument, from 1, begins another program's command line
 */
#include "describe.h"

#include "base/pattern.h"
#include "stats/counter_groups.h"

#include <string.h>

struct line {
    int count;
    char **words; /* as argv: the first is not an argument */
    int skipped;  /* arguments before it */
    const char *last;
};

static void offer(const char *typed, const char *name, const char *help)
{
    if (nvl_begins(name, typed))
        printf("%s\t%s\n", name, help);
}

/* Offers the items of a list, but for those in capitals, which stand for a value. */
static void offer_items(const char *typed, const char *list)
{
    for (size_t length; *list && *list != ' '; list += length + strspn(list + length, ",|")) {
        char item[64];
        length = strcspn(list, ",| ");
        snprintf(item, sizeof item, "%.*s", (int)length, list);
        if (*item >= 'a' && *item <= 'z')
            offer(typed, item, "");
    }
}

static void offer_reports(const char *typed)
{
#define NVL_REPORT(name, alias, kinds, description) offer(typed, #name, description);
#include "report/reports.def"
    offer(typed, "none", "No table");
    offer(typed, "list", "Name the reports");
}

static void offer_counter_groups(const char *typed)
{
    for (const struct nvl_counter_group *recipe = nvl_counter_groups; recipe->group; recipe++)
        if (recipe == nvl_counter_groups || strcmp(recipe->group, recipe[-1].group) != 0)
            offer(typed, recipe->group, "");
}

static void complete_value(const struct cli_flag *flag, const char *word, const char *value)
{
    bool folder = !strcmp(flag->argument, "DIR");
    if (folder || !strcmp(flag->argument, "FILE") || !strcmp(flag->name, "output")) {
        printf("%s\n%.*s\n", folder ? "folders" : "files", (int)(value - word), word);
        return;
    }
    bool list = cli_choice("LIST,EVENTS", flag->argument) >= 0 || strstr(flag->argument, ",...");
    if (list && strchr(value, ','))
        value = strrchr(value, ',') + 1;
    printf("words\n%.*s\n", (int)(value - word), word);
    if (!strcmp(flag->name, "report"))
        offer_reports(value);
    else if (!strcmp(flag->name, "counters"))
        offer_counter_groups(value);
    else
        offer_items(value, flag->choices                 ? flag->choices
                           : strchr(flag->argument, '[') ? ""
                                                         : flag->argument);
}

static void complete_flag(const struct cli_syntax *syntax, const char *typed)
{
    printf("words\n\n");
    for (const struct cli_flag *flag = syntax->flags; flag && flag->name; flag++) {
        char name[64];
        snprintf(name, sizeof name, "--%s", flag->name);
        offer(typed, name, flag->help);
        if (flag->letter && typed[1] == flag->letter)
            offer(typed, (char[]){'-', flag->letter, 0}, flag->help);
    }
    offer(typed, "--help", "Show the help");
}

static void complete_operand(const char *operands, int position, const char *typed)
{
    if (*operands && !nvl_begins(operands, "PID")) {
        printf("files\n\n");
        return;
    }
    while (position-- > 0) {
        operands += strcspn(operands, " ");
        operands += *operands == ' ';
    }
    if (nvl_begins(operands, "PID")) {
        printf("pids\n\n");
    } else {
        printf("words\n\n");
        offer_items(typed, operands);
    }
}

static void complete_command(const struct cli_syntax *syntax, void *context)
{
    const struct line *line = context;
    struct cli_place place = cli_locate(syntax, line->count, line->words);
    int position = line->count - 1 - place.first_operand;
    if (place.flag)
        complete_value(place.flag, line->last, place.value);
    else if (*line->last == '-' && !(syntax->stop_at_operand && position > 0))
        complete_flag(syntax, line->last);
    else if (syntax->stop_at_operand)
        printf("program\n%d\n", line->skipped + place.first_operand);
    else
        complete_operand(syntax->operands, position, line->last);
}

/* The first word is a command, or what may follow `run`. Programs would bury the commands. */
static bool complete_first(const char *typed)
{
    bool found = false;
    for (const struct cli_command *command = cli_commands; command->name; command++) {
        if (!found && (found = nvl_begins(command->name, typed)))
            printf("words\n\n");
        offer(typed, command->name, command->description);
    }
    return found;
}

int cli_complete(int argc, char **argv)
{
    if (argc < 2)
        return cli_error("--complete is for the shells' scripts, and needs the words typed so far");
    const char *last = argv[argc - 1];
    if (argc == 2 && complete_first(last))
        return 0;
    const struct cli_command *command = cli_find_command(argv[1]);
    int skipped = command != NULL;
    cli_describe(command ? command : cli_find_command("run"), complete_command,
                 &(struct line){argc - skipped, argv + skipped, skipped, last});
    if (argc == 2 && *last == '-')
        offer(last, "--version", "Give the version");
    return 0;
}
