#include "query.h"

void cli_query_flags(struct cli_flag *flags, const char *typed[NVL_QUERY_OPTION_COUNT])
{
    while (flags->name)
        flags++;
    for (size_t i = 0; i < NVL_QUERY_OPTION_COUNT; i++) {
        const struct nvl_query_help *help = &nvl_query_help[i];
        flags[i] = (struct cli_flag){help->option, 0, help->argument, help->help, &typed[i]};
    }
}

int cli_query_read(const char *typed[NVL_QUERY_OPTION_COUNT], struct nvl_query *query)
{
    struct nvtxlite_error error;
    *query = (struct nvl_query){0};
    for (size_t i = 0; i < NVL_QUERY_OPTION_COUNT; i++)
        if (typed[i] && nvl_query_set(query, nvl_query_help[i].option, typed[i], &error))
            return cli_error("%s", error.text);
    return nvl_query_check(query, &error) ? cli_error("%s", error.text) : 0;
}
