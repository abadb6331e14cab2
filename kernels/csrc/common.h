#pragma once
#include <cstdint>

// One copy of a hot loop per instruction set, chosen at load time, keeps the wheel portable.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define VECTORISED
#endif

// A contiguous (batch, channels, rows, columns) array. One plane has fewer than 2^31 elements.
struct Shape {
  int64_t batch, channels;
  int rows, columns;
  int64_t plane() const { return int64_t(rows) * columns; }
};

template <typename Task>
void parallel_for(int64_t count, int threads, Task task) {
#pragma omp parallel for num_threads(threads) if (count > 1)
  for (int64_t i = 0; i < count; ++i) task(i);
}
