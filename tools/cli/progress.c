#include "progress.h"

#include "base/quantity.h"
#include "report/table/terminal.h"
#include "shm/clock.h"

#include <stdlib.h>
#include <unistd.h>

#define DELAY 500000000    /* ns before the first bar, unless NVTXLITE_PROGRESS_DELAY is set */
#define INTERVAL 100000000 /* between drawings, unless the delay is shorter */
#define CELLS 30
#define ERASE "\033[K"

/* Guarded by the lock of stderr. */
static struct {
    int64_t due, interval;
    const char *label;
    int passes; /* finished under that label */
    bool under_way, shown;
} bar;

void cli_progress_erase(void)
{
    flockfile(stderr);
    if (bar.shown) {
        fputs("\r" ERASE, stderr);
        fflush(stderr);
    }
    bar.shown = false;
    funlockfile(stderr);
}

static void draw(double fraction)
{
    char pass[32] = "", cells[CELLS + 1] = "", line[128];
    if (bar.passes)
        snprintf(pass, sizeof pass, ", pass %d", bar.passes + 1);
    for (int i = 0; i < CELLS; i++)
        cells[i] = i + 1 <= fraction * CELLS ? '#' : '.';
    snprintf(line, sizeof line, "%3d%% [%s] %s%s", (int)(100 * fraction), cells, bar.label, pass);
    /* A line that wrapped could not be erased. */
    size_t width = nvl_terminal_width(stderr);
    fprintf(stderr, "\r%.*s" ERASE, (int)(width && width < sizeof line ? width - 1 : sizeof line),
            line);
    fflush(stderr);
    bar.shown = true;
}

static bool in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static int report(void *label, double fraction)
{
    int64_t now = nvl_clock_now();
    flockfile(stderr);
    if (label != bar.label)
        bar.passes = 0;
    bar.label = label;
    if (fraction >= 1) {
        bar.passes += bar.under_way;
        cli_progress_erase();
    } else if (now >= bar.due) {
        bar.due = now + bar.interval;
        if (!in_background())
            draw(fraction);
    }
    bar.under_way = fraction < 1;
    funlockfile(stderr);
    return 0;
}

const struct nvl_progress *cli_progress(enum cli_work work)
{
    static const struct nvl_progress bars[] = {
        [CLI_IMPORTING] = {report, "importing"}, [CLI_READING] = {report, "reading"}};
    if (!nvl_terminal_capable(stderr))
        return NULL;
    if (!bar.due) {
        const char *given = getenv("NVTXLITE_PROGRESS_DELAY");
        int64_t delay = given ? nvl_parse_time(given) : -1;
        delay = delay < 0 ? DELAY : delay;
        bar.due = nvl_clock_now() + delay;
        bar.interval = delay < INTERVAL ? delay : INTERVAL;
    }
    return &bars[work];
}
