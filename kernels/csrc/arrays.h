// Strided arrays, and work shared among threads.
#pragma once
#include <cstdint>

// A (batch, channels, rows, columns) array that someone else owns. Strides count elements, and every offset
// has 64 bits. The caller gives one of two layouts: adjacent columns, which is planar, or adjacent channels.
template <typename S>
struct View {
  S* data;
  int64_t batch, channels, rows, columns;
  int64_t image_stride, channel_stride, row_stride, column_stride;

  S* at(int64_t image, int64_t channel, int64_t row = 0, int64_t column = 0) const {
    return data + image * image_stride + channel * channel_stride + row * row_stride + column * column_stride;
  }

  // The channels [first, stop).
  View slice_channels(int64_t first, int64_t stop) const {
    View part = *this;
    part.data = at(0, first);
    part.channels = stop - first;
    return part;
  }

  bool channels_last() const { return column_stride != 1; }

  // Whether a sample's neighbours can be read as a 2×2 square: two pairs of adjacent values.
  bool has_squares() const { return !channels_last() && rows > 1 && columns > 1; }
};

inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Calls task(i) for i in [0, count), and gives each thread an equal share.
template <typename Task>
void parallel_for(int64_t count, int threads, Task task) {
#pragma omp parallel for num_threads(threads) if (count > 1)
  for (int64_t i = 0; i < count; ++i) task(i);
}

// The same, but a thread takes the next task when it is free. The longest tasks should come first.
template <typename Task>
void uneven_parallel_for(int64_t count, int threads, Task task) {
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (count > 1)
  for (int64_t i = 0; i < count; ++i) task(i);
}
