/* Fuzzes the recognition of formats and the importers of JSON. An input is the file itself. */
#include "imported.h"

#include "base/io.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Our own format has its own target, and a .nsys-rep would start another program. */
    if (memmem(data, size, "NVTL", 4) || memmem(data, size, "Tegra", 5))
        return -1;
    char path[64];
    int fd = memfd_create("profile", 0);
    REQUIRE(fd >= 0 && !nvl_write_at(fd, data, size, 0));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    check_import(path, size);
    close(fd);
    return 0;
}
