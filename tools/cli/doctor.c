/* doctor.c - what can be collected here, and the remedy for what cannot. */
#include "cli.h"

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "shm/clock.h"
#include "shm/install.h"
#include "shm/modules.h"
#include "shm/options.h"
#include "symbols/demangle.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    INDENT = 19
};

/* Like a collector's probe, each check returns 0 or a negative errno, with a verdict either way. */

static int check_library(struct nvtxlite_error *verdict)
{
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/libnvtxlite.so", nvl_install_libdir());
    if (access(path, R_OK))
        return nvl_fail(verdict, -errno,
                        "cannot read %s: %s; install again, and keep bin/ and lib/ together", path,
                        strerror(errno));
    return nvl_fail(verdict, 0, "%s", path);
}

static int check_options(struct nvtxlite_error *verdict)
{
    nvl_fail(verdict, 0, "no NVTXLITE_* variable has a bad value");
    return nvl_options_check(verdict);
}

static int check_clock(struct nvtxlite_error *verdict)
{
    const char *name = nvl_clock_name(nvl_clock_choose());
    if (strcmp(name, "clock_gettime") != 0)
        return nvl_fail(verdict, 0, "%s, read directly from the CPU", name);
    return nvl_fail(verdict, 0, "%s, which costs more than the CPU's counter: %s", name,
                    strcmp(nvl_option("clock"), "system")
                        ? "the kernel's own clock does not rely on that"
                        : "unset NVTXLITE_CLOCK to use that");
}

static int check_memory(struct nvtxlite_error *verdict)
{
    const char *folder = nvl_option_given("arena-dir") ? nvl_option("arena-dir") : "/dev/shm";
    struct statvfs space;
    if (access(folder, W_OK | X_OK) || statvfs(folder, &space))
        return nvl_fail(verdict, -errno,
                        "cannot write in %s: %s; set NVTXLITE_ARENA_DIR to a local folder", folder,
                        strerror(errno));
    double room = (double)space.f_bavail * (double)space.f_frsize;
    double wanted = (double)nvl_option_bytes("buffer");
    if (room < wanted && nvl_option_given("arena-dir"))
        return nvl_fail(verdict, -ENOSPC,
                        "%s has %s free, and a busy process uses %s; enlarge it, or unset "
                        "NVTXLITE_ARENA_DIR",
                        folder, nvl_format_bytes(room).text, nvl_format_bytes(wanted).text);
    return nvl_fail(verdict, 0, "%s has %s free; a busy process uses %s", folder,
                    nvl_format_bytes(room).text, nvl_format_bytes(wanted).text);
}

/* NVIDIA's demangler is told from ours by how it spells operator new. */
static int check_demangler(struct nvtxlite_error *verdict)
{
    char *name = nvl_demangle_kernel("_Znwm");
    bool nvidia = name && !strcmp(name, "operator new (unsigned long)");
    free(name);
    if (nvidia)
        return nvl_fail(verdict, 0, "NVIDIA's: kernel names are spelled as nsys spells them");
    return nvl_fail(verdict, 0,
                    "built in: kernel names are spelled as nsys spells them, and a few rare "
                    "forms as c++filt does");
}

/* Breaks the verdict between words to fit the terminal. */
static void print_verdict(const char *subject, int status, struct nvtxlite_error *verdict)
{
    size_t width = nvl_terminal_width(stdout), column = INDENT;
    struct nvl_buffer line = {0};
    nvl_buffer_printf(&line, "%-*s", INDENT - 4, subject);
    size_t start = line.size;
    nvl_buffer_printf(&line, "%s", status ? "no" : "ok");
    if (status && nvl_terminal_colored(stdout))
        nvl_terminal_tint(&line, start, NVL_DOUBTFUL);
    nvl_buffer_printf(&line, "  ");
    for (char *rest = verdict->text; rest;) {
        const char *word = strsep(&rest, " ");
        if (width && column > INDENT && column + nvl_text_terminal(NULL, word, SIZE_MAX) >= width) {
            nvl_buffer_printf(&line, "\n%*s", INDENT, "");
            column = INDENT;
        }
        nvl_buffer_append(&line, " ", 1);
        column += 1 + nvl_text_terminal(&line, word, SIZE_MAX);
    }
    if (!line.failed)
        printf("%.*s\n", (int)line.size, (const char *)line.data);
    /* The next probe runs another library's code, which may crash or hang. */
    fflush(stdout);
    nvl_buffer_free(&line);
}

int cli_doctor(int argc, char **argv)
{
    static const struct cli_syntax syntax = {
        .name = "doctor",
        .operands = "",
        .about = "Says what can be collected on this machine, and the remedy for what cannot.",
    };
    static const struct {
        const char *subject;
        int (*run)(struct nvtxlite_error *verdict);
    } checks[] = {
        {"library", check_library},      {"options", check_options},     {"clock", check_clock},
        {"shared memory", check_memory}, {"demangler", check_demangler},
    };
    int first = cli_parse(&syntax, argc, argv);
    if (first < argc)
        return cli_error("doctor takes no argument, but got '%s'", argv[first]);

    struct nvtxlite_error verdict;
    for (size_t i = 0; i < NVL_COUNT(checks); i++)
        print_verdict(checks[i].subject, checks[i].run(&verdict), &verdict);
    for (const struct nvl_module *module = nvl_modules; module->name; module++)
        print_verdict(module->name, nvl_module_probe(module, &verdict), &verdict);
    return 0;
}
