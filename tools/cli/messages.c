/* messages.c - the command's own lines on stderr. */
#include "cli.h"

#include "base/text.h"
#include "progress.h"

#include <stdarg.h>
#include <stdint.h>

static void say(enum nvl_tone tone, const char *format, va_list arguments)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    struct nvl_buffer line = {0};
    nvl_buffer_printf(&line, "nvtxlite:");
    if (nvl_terminal_colored(stderr))
        nvl_terminal_tint(&line, 0, tone);
    nvl_buffer_append(&line, " ", 1);
    nvl_text_terminal(&line, text, SIZE_MAX);
    flockfile(stderr);
    cli_progress_erase();
    fprintf(stderr, "%.*s\n", (int)line.size, line.data ? (char *)line.data : "");
    funlockfile(stderr);
    nvl_buffer_free(&line);
}

void cli_say(enum nvl_tone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(tone, format, arguments);
    va_end(arguments);
}

int cli_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(NVL_BAD, format, arguments);
    va_end(arguments);
    return CLI_FAILED;
}
