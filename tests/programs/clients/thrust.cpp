// Thrust annotates its own algorithms; this program has no NVTX call.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

#include <cstdio>
#include <functional>

int main() // NOLINT(bugprone-exception-escape)
{
    thrust::device_vector<int> numbers(1000);
    long sum = 0;
    for (int round = 0; round < 5; round++) {
        thrust::sequence(numbers.begin(), numbers.end());
        thrust::sort(numbers.begin(), numbers.end(), std::greater<int>());
        sum += thrust::reduce(numbers.begin(), numbers.end());
        sum += thrust::reduce(numbers.begin(), numbers.end());
    }
    std::printf("%ld\n", sum);
}
