/* ctl.c - nvtxlite ctl: steering a capture from outside, through its shared memory. */
#include "cli.h"

#include "attach.h"
#include "base/error.h"
#include "base/text.h"
#include "drain/flight/snapshot.h"
#include "output.h"
#include "shm/control.h"
#include "trace/file_kind.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static void print_path(const char *before, const char *path)
{
    struct nvl_buffer text = {0};
    nvl_text_terminal(&text, path, SIZE_MAX);
    printf("%s%.*s\n", before, (int)text.size, text.data ? (char *)text.data : "");
    nvl_buffer_free(&text);
}

static int start(const struct nvl_arena *arena, const char *output)
{
    (void)output;
    nvl_control_start(arena);
    return 0;
}

static int stop(const struct nvl_arena *arena, const char *output)
{
    (void)output;
    nvl_control_stop(arena);
    return 0;
}

static int flush(const struct nvl_arena *arena, const char *output)
{
    (void)output;
    return cli_flush(arena)
               ? cli_error("the drainer did not answer in 5 s; see that it is not stopped")
               : 0;
}

static int snapshot(const struct nvl_arena *arena, const char *output)
{
    char path[NVL_PATH_SIZE];
    struct nvtxlite_error error;
    const char *dot = strrchr(output, '.');
    snprintf(path, sizeof path, "%s%s", output,
             *output && (!dot || strcmp(dot, ".nvtl") != 0) ? ".nvtl" : "");
    if (!cli_force && nvl_file_kind(path) == NVL_KIND_TRACE && !nvl_trace_in_use(path))
        return cli_output_refuse(path);
    if (flush(arena, NULL))
        return CLI_FAILED;
    if (nvl_snapshot(arena, path, &error))
        return cli_error("%s", error.text);
    print_path("", path);
    return 0;
}

static int status(const struct nvl_arena *arena, const char *output)
{
    (void)output;
    struct nvl_arena_header *header = arena->header;
    struct stat st = {0};
    unsigned processes = 0;
    for (uint32_t i = 1; i < nvl_arena_used(&header->processes_used, NVL_MAX_PROCESSES); i++)
        processes += arena->processes[i].state == NVL_SLOT_LIVE && !arena->processes[i].ending;
    stat(header->path, &st);
    printf("State      %s\n", header->control.stopped             ? "stopped"
                              : nvl_control_off(&header->control) ? "waiting for the capture range"
                                                                  : "recording");
    print_path("Trace      ", header->path);
    printf("Bytes      %" PRId64 "\nProcesses  %u\n", (int64_t)st.st_size, processes);
    return 0;
}

static const struct action {
    const char *name;
    int (*perform)(const struct nvl_arena *arena, const char *output);
} actions[] = {
    {"start", start}, {"stop", stop}, {"flush", flush}, {"snapshot", snapshot}, {"status", status},
};

int cli_ctl(int argc, char **argv)
{
    const char *output = "";
    const struct cli_flag flags[] = {
        {"output", 'o', "FILE", "Where a snapshot goes", &output, NULL, "NAME.snapshot-N.nvtl"},
        CLI_FORCE_FLAG,
        {NULL},
    };
    const struct cli_syntax syntax = {"ctl", "PID start|stop|flush|snapshot|status",
                                      "Controls the capture that a running process belongs to.",
                                      flags};
    int first = cli_parse(&syntax, argc, argv);
    if (argc - first != 2)
        return cli_error("usage: nvtxlite ctl %s", syntax.operands);
    struct nvl_nearest nearest = {argv[first + 1]};
    for (const struct action *action = actions; action < actions + NVL_COUNT(actions); action++) {
        struct nvl_arena arena;
        nvl_nearest_offer(&nearest, action->name);
        if (strcmp(action->name, nearest.typed) != 0)
            continue;
        if (cli_attach(argv[first], &arena))
            return CLI_FAILED;
        int result = action->perform(&arena, output);
        nvl_arena_unmap(&arena);
        return result;
    }
    return cli_error("ctl has no '%s'; did you mean '%s'?", nearest.typed, nearest.best);
}
