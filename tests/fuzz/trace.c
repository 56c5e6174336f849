/* Fuzzes the reader, every report and every export.
 *
 * An input with the file magic is a trace whose header checksums are put right. Any other holds
 * the sections of chunks, uncompressed: a part's tag is its section's, and a tag that no section
 * has ends a chunk. To be quick, the input's size picks one report or export. With FUZZ_SHOW set,
 * all of them run and the reports are printed.
 */
#include "input.h"

#include "base/io.h"
#include "export/export.h"
#include "report/report.h"
#include "trace/pack.h"
#include "view/exporters.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define NVL_REPORT(name, alias, kinds, description) #name,
static const char *const reports[] = {
#include "report/reports.def"
};

static void write_resealed(int fd, const uint8_t *data, size_t size)
{
    struct nvl_file_header file;
    struct nvl_chunk_header chunk;
    memcpy(&file, data, sizeof file);
    REQUIRE(!nvl_write_at(fd, data, size, 0));
    if (file.version == NVL_FORMAT_VERSION)
        REQUIRE(!nvl_file_header_write(fd, &file));
    for (size_t at = sizeof file; at + sizeof chunk <= size; at++) {
        memcpy(&chunk, data + at, sizeof chunk);
        if (chunk.magic != NVL_CHUNK_MAGIC)
            continue;
        nvl_chunk_header_seal(&chunk);
        REQUIRE(!nvl_write_at(fd, &chunk, sizeof chunk, at));
    }
}

static void write_packed(int fd, const uint8_t *data, size_t size)
{
    static ZSTD_CCtx *zstd;
    struct nvl_file_header file = {.flags = NVL_FILE_COMPLETE, .length = sizeof file};
    struct nvl_buffer sections[NVL_SECTION_LIMIT] = {0}, packed = {0};
    for (struct part part = {.data = data}; next_part(&part, data + size);) {
        if (part.tag < NVL_SECTION_LIMIT) {
            nvl_buffer_append(&sections[part.tag], part.data, part.size);
            continue;
        }
        struct nvl_chunk_header header = {.kinds = NVTXLITE_ALL_KINDS};
        REQUIRE(!nvl_pack_sections(&zstd, sections, header, &packed));
        REQUIRE(!nvl_write_at(fd, packed.data, packed.size, file.length));
        file.length += packed.size;
        for (unsigned i = 0; i < NVL_SECTION_LIMIT; i++)
            nvl_buffer_clear(&sections[i]);
    }
    REQUIRE(!nvl_file_header_write(fd, &file));
    for (unsigned i = 0; i < NVL_SECTION_LIMIT; i++)
        nvl_buffer_free(&sections[i]);
    nvl_buffer_free(&packed);
}

static int count_enter(void *depth, struct nvtxlite_range *range)
{
    (void)range;
    ++*(int64_t *)depth;
    return 0;
}

static int check_leave(void *depth, struct nvtxlite_range *range)
{
    *(int64_t *)depth -= range->event.kind == NVTXLITE_PUSH;
    REQUIRE(range->event.start <= range->event.end && range->self >= 0);
    return 0;
}

/* Damage is no error, so once a file has opened only a limit may fail it. */
static void use(struct nvtxlite_trace *trace, size_t size)
{
    struct nvtxlite_error error;
    int64_t depth = 0;
    struct nvtxlite_visitor visitor = {&depth, count_enter, check_leave};
    int status = nvtxlite_trace_scan(trace, &visitor);
    if (status == -EFBIG)
        return;
    REQUIRE(!status && !depth);

    size_t count = NVL_COUNT(reports);
    while (nvl_exporters[count - NVL_COUNT(reports)])
        count++;
    bool show = getenv("FUZZ_SHOW");
    FILE *sink = fopen("/dev/null", "w");
    REQUIRE(sink);
    for (size_t i = 0; i < count; i++) {
        struct nvl_output output = {.fd = fileno(sink)};
        enum nvl_format format = (enum nvl_format)(size / count % 4);
        if (!show && i != size % count)
            continue;
        if (i < NVL_COUNT(reports))
            REQUIRE(
                !nvl_reports_print(trace, reports[i], NULL, format, show ? stdout : sink, &error));
        else
            REQUIRE(exported(nvl_exporters[i - NVL_COUNT(reports)]->write(trace, &output, &error)));
        nvl_buffer_free(&output.buffer);
    }
    fclose(sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("trace", 0);
    REQUIRE(fd >= 0);
    bool whole = size >= sizeof(struct nvl_file_header) && !memcmp(data, NVL_FILE_MAGIC, 8);
    (whole ? write_resealed : write_packed)(fd, data, size);

    struct nvtxlite_error error;
    struct nvtxlite_trace *trace = nvtxlite_trace_new();
    REQUIRE(trace);
    if (!nvtxlite_trace_add_fd(trace, fd, "input", &error))
        use(trace, size);
    nvtxlite_trace_free(trace);
    close(fd);
    return 0;
}
