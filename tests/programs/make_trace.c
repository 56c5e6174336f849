/* Writes the trace that stdin describes, through the public writer. tests/synthetic.py makes the
 * script. Text is "x" and then hexadecimal, so that it can hold any byte. Each line is one of:
 *
 *   P pid name
 *   T process tid
 *   E thread kind start end name domain [slot value]...
 */
#include <nvtxlite/writer.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *rest;

static uint64_t number(void)
{
    return strtoull(strsep(&rest, " \n"), NULL, 10);
}

static const char *text(void)
{
    char *word = strsep(&rest, " \n"), *out = word;
    for (const char *in = word + 1; *in; in += 2)
        *out++ = (char)strtol((char[]){in[0], in[1], 0}, NULL, 16);
    *out = 0;
    return word;
}

static int add_event(struct nvtxlite_writer *writer)
{
    union nvtxlite_fields fields = {0};
    struct nvtxlite_event event = {.fields = &fields};
    uint32_t thread = (uint32_t)number();
    event.kind = (uint8_t)number();
    event.start = (int64_t)number();
    event.end = (int64_t)number();
    event.name = text();
    event.domain = text();
    while (rest && *rest) {
        uint64_t slot = number();
        if (*rest == 'x')
            fields.text[slot] = text();
        else
            fields.slot[slot] = number();
    }
    return nvtxlite_writer_event(writer, thread, &event);
}

static int add_line(struct nvtxlite_writer *writer, char *line)
{
    uint32_t index;
    rest = line + 2;
    if (*line == 'E')
        return add_event(writer);
    uint64_t first = number();
    if (*line == 'T')
        return nvtxlite_writer_thread(writer, (uint32_t)first, (int64_t)number(), NULL, &index);
    struct nvtxlite_process process = {
        .pid = (int64_t)first, .rank = -1, .name = text(), .host = "host", .clock = "tsc"};
    return nvtxlite_writer_process(writer, &process, &index);
}

int main(int argc, char **argv)
{
    struct nvtxlite_writer *writer;
    FILE *file = argc == 2 ? fopen(argv[1], "w+") : NULL;
    if (!file || nvtxlite_writer_new(fileno(file), &writer))
        errx(1, "cannot start the trace");
    char *line = NULL;
    size_t size = 0;
    for (int at = 1; getline(&line, &size, stdin) > 0; at++) {
        int status = add_line(writer, line);
        if (status)
            errx(1, "line %d: %s", at, strerror(-status));
    }
    free(line);
    return nvtxlite_writer_finish(writer) || fclose(file);
}
