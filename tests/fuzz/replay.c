/* Runs a fuzz target on files, in a build without libFuzzer. */
#include "input.h"

#include <sys/stat.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct stat st;
        FILE *file = fopen(argv[i], "rb");
        REQUIRE(file && !fstat(fileno(file), &st));
        size_t size = (size_t)st.st_size;
        uint8_t *data = malloc(size);
        REQUIRE(data && fread(data, 1, size, file) == size);
        LLVMFuzzerTestOneInput(data, size);
        free(data);
        fclose(file);
    }
    return 0;
}
