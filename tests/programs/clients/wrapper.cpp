// NVIDIA's C++ wrapper, which sends everything through the domain forms of the API.
#include <nvtx3/nvtx3.hpp>

#include <thread>
#include <utility>

struct solver {
    static constexpr char const *name{"solver"};
};
struct iterate_message {
    static constexpr char const *message{"iterate"};
};
struct math_category {
    static constexpr char const *name{"math"};
    static constexpr uint32_t id{3};
};

static void iterate(int step)
{
    nvtx3::scoped_range_in<solver> range{
        nvtx3::registered_string_in<solver>::get<iterate_message>(),
        nvtx3::named_category_in<solver>::get<math_category>(), nvtx3::rgb{118, 185, 0},
        nvtx3::payload{step}};
    nvtx3::scoped_range wide{L"wide \u4e16"};
    nvtx3::mark_in<solver>("converging");
}

static void solve()
{
    NVTX3_FUNC_RANGE();
    for (int step = 0; step < 50; step++)
        iterate(step);
}

int main()
{
    nvtx3::unique_range_in<solver> handed_over{"handed over"};
    std::thread other([range = std::move(handed_over)] { solve(); });
    solve();
    other.join();
}
