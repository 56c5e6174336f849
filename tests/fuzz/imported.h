/* imported.h - what must hold for any file that is given to the importers. */
#ifndef FUZZ_IMPORTED_H
#define FUZZ_IMPORTED_H

#include "input.h"

#include "export/export.h"
#include "import/import.h"
#include "import/stream.h"
#include "view/exporters.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* It is refused with a reason, or gives a trace that can be exported; `size` picks the format. With
 * FUZZ_SHOW set, the outcome is printed. */
static inline void check_import(const char *path, size_t size)
{
    struct nvtxlite_error error = {""};
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    REQUIRE(trace);
    nvl_parsers_libdir = NVL_BUILD_LIBDIR;
    int status = nvl_trace_add_any(trace, path, NVL_ALL_KINDS, NULL, &error);
    REQUIRE(status != -ENOMEM && (!status || strstr(error.text, path)));
    const struct nvtxlite_totals *totals;
    if (!status) {
        REQUIRE(!nvtxlite_trace_totals(trace, &totals));
        for (size_t i = 0; i < totals->note_count; i++) /* no damage, and no unpaired end */
            REQUIRE(!strcmp(totals->notes[i].source, "import"));
        struct nvl_output output = {.fd = open("/dev/null", O_WRONLY)};
        const struct nvl_exporter *const *exporter = nvl_exporters;
        while (size--)
            exporter = exporter[1] ? exporter + 1 : nvl_exporters;
        REQUIRE(exported((*exporter)->write(trace, &output, &error)) && !nvl_output_flush(&output));
        nvl_buffer_free(&output.buffer);
        close(output.fd);
        snprintf(error.text, sizeof error.text, "%" PRIu64 " ranges, %" PRIu64 " kernels",
                 totals->ranges, totals->kinds[NVTXLITE_KERNEL]);
    }
    if (getenv("FUZZ_SHOW"))
        puts(error.text);
    nvtxlite_trace_free(trace);
}

#endif
