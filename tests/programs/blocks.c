/* Two blocks that overlap, with a range before, in each part, and after. */
#include <nvtxlite/control.h>

#include <nvtx3/nvToolsExt.h>

#include <errno.h>
#include <stdio.h>

static void range(const char *name)
{
    nvtxRangePushA(name);
    nvtxRangePop();
}

int main(int argc, char **argv)
{
    (void)argv;
    struct nvtxlite_block *first, *second;
    struct nvtxlite_error error = {"a block began in a folder that does not exist"};
    if (argc > 1)
        range("before");
    int failed = nvtxlite_block_begin("first", &first, &error);
    range("first");
    failed = failed || nvtxlite_block_begin("no/such", &second, NULL) != -ENOENT ||
             nvtxlite_block_begin("second", &second, &error);
    range("both");
    failed = failed || nvtxlite_block_end(first, &error);
    range("second");
    failed = failed || nvtxlite_block_end(second, &error);
    range("after");
    if (failed)
        fprintf(stderr, "%s\n", error.text);
    return failed;
}
