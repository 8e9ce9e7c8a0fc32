// Times CUB on the inputs of src/bin/algorithms.rs, in the same way, and prints the first four columns of its rows.
// Scratch memory is allocated before the clock starts.
//
//     nvcc -O3 -std=c++17 -arch=native algorithms.cu -o algorithms && ./algorithms

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <numeric>
#include <vector>

static void check(cudaError_t status) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
        std::exit(1);
    }
}

__device__ unsigned mix(unsigned i, unsigned seed) {
    unsigned x = i * 0x9E3779B1u + seed * 0x85EBCA77u;
    x = (x ^ x >> 15) * 0x2C1B3C6Du;
    x = (x ^ x >> 12) * 0x297A2D39u;
    return x ^ x >> 15;
}

enum Input { UNIFORM, NEARLY_SORTED, FEW_VALUED };
static const char *const INPUTS[] = {"uniform", "nearly_sorted", "few_valued"};

__global__ void generate(Input input, unsigned *keys, unsigned *values, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    if (input == FEW_VALUED) keys[i] = mix(mix(i, 1) % 16, 3);
    else keys[i] = input == UNIFORM || mix(i, 2) % 100 == 0 ? mix(i, 1) : i;
    values[i] = i;
}

struct IsOdd {
    __device__ bool operator()(unsigned x) const { return x & 1; }
};

// `run(scratch, bytes)` is one call of CUB.
template <class Reset, class Run> static void report(const char *name, Input input, int n, Reset reset, Run run) {
    void *scratch = nullptr;
    size_t bytes = 0;
    check(run(scratch, bytes));
    check(cudaMalloc(&scratch, bytes));
    auto time = [&] {
        reset();
        check(cudaDeviceSynchronize());
        auto start = std::chrono::steady_clock::now();
        check(run(scratch, bytes));
        check(cudaDeviceSynchronize());
        return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    };
    time();
    std::vector<double> times;
    while (times.size() < 3 || (times.size() < 101 && std::accumulate(times.begin(), times.end(), 0.0) < 500)) {
        times.push_back(time());
    }
    std::sort(times.begin(), times.end());
    std::printf("%s,%s,%d,%.4f\n", name, INPUTS[input], n, times[times.size() / 2]);
    check(cudaFree(scratch));
}

int main() {
    std::printf("algorithm,input,length,ms of CUB %d\n", CUB_VERSION);
    for (int n : {10000, 1000000, 100000000}) {
        unsigned *keys, *values, *out, *spare, *count;
        for (unsigned **each : {&keys, &values, &out, &spare, &count}) check(cudaMalloc(each, n * sizeof(unsigned)));
        for (Input input : {UNIFORM, NEARLY_SORTED, FEW_VALUED}) {
            auto reset = [&] { generate<<<(n + 255) / 256, 256>>>(input, keys, values, n); };
            reset();
            report("scan", input, n, [] {}, [&](void *scratch, size_t &bytes) {
                return cub::DeviceScan::InclusiveSum(scratch, bytes, keys, out, n);
            });
            report("select", input, n, [] {}, [&](void *scratch, size_t &bytes) {
                return cub::DeviceSelect::If(scratch, bytes, keys, out, count, n, IsOdd());
            });
            report("sort", input, n, reset, [&](void *scratch, size_t &bytes) {
                cub::DoubleBuffer<unsigned> both(keys, out);
                return cub::DeviceRadixSort::SortKeys(scratch, bytes, both, n);
            });
            report("sort_by_key", input, n, reset, [&](void *scratch, size_t &bytes) {
                cub::DoubleBuffer<unsigned> both_keys(keys, out), both_values(values, spare);
                return cub::DeviceRadixSort::SortPairs(scratch, bytes, both_keys, both_values, n);
            });
        }
        for (unsigned *each : {keys, values, out, spare, count}) check(cudaFree(each));
    }
}
