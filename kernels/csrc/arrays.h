// Strided arrays, and work shared among threads.
#pragma once
#include <cstdint>

// (batch, channels, rows, columns). Strides count elements, and every offset has 64 bits.
template <typename S>
struct View {
  S* data;
  int64_t batch, channels, rows, columns;
  int64_t by_image, by_channel, by_row, by_column;

  S* at(int64_t image, int64_t channel, int64_t row = 0, int64_t column = 0) const {
    return data + image * by_image + channel * by_channel + row * by_row + column * by_column;
  }
  View only(int64_t first_channel, int64_t stop) const {
    View part = *this;
    part.data = at(0, first_channel), part.channels = stop - first_channel;
    return part;
  }
  // The caller gives one of two layouts: adjacent columns, which is planar, or adjacent channels.
  bool channels_last() const { return by_column != 1; }
  bool has_squares() const { return !channels_last() && rows > 1 && columns > 1; }
};

inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

template <typename Task>
void parallel_for(int64_t count, int threads, Task task) {
#pragma omp parallel for num_threads(threads) if (count > 1)
  for (int64_t i = 0; i < count; ++i) task(i);
}

// The longest tasks should come first.
template <typename Task>
void uneven_parallel_for(int64_t count, int threads, Task task) {
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (count > 1)
  for (int64_t i = 0; i < count; ++i) task(i);
}
