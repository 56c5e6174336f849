// Allocates through the C++ library, and throws through the allocator. It never calls NVTX.
#include <cstdint>
#include <new>
#include <vector>

static std::vector<double> *volatile kept;

__attribute__((noipa)) static void build_grid()
{
    kept = new std::vector<double>(123456);
}

int main()
{
    volatile std::size_t huge = SIZE_MAX / 4;
    try {
        kept = static_cast<std::vector<double> *>(operator new(huge));
        return 1;
    } catch (const std::bad_alloc &) {
        build_grid();
    }
}
