// Sampling. Planar images are vectorised along rows, channels-last ones along channels.
// `zeros` has a zero for each channel, and stands in for a neighbour outside the image.
#pragma once
#include <vector>

#include "taps.h"

constexpr int kPlanes = 16;  // The channels of a planar image that one task takes.

// Calls step<N>(first channel) so that the widths N, as large as fit, cover [first, stop).
template <int N, typename Step>
INLINE void over_channels(int64_t first, int64_t stop, Step step) {
  for (; first + N <= stop; first += N) step.template operator()<N>(first);
  if constexpr (N > 1) {
    constexpr int kNarrower = N == 4 ? 1 : N / 2;
    if (first < stop) over_channels<kNarrower>(first, stop, step);
  }
}

// Reads N adjacent channels, from `channel` on, of each neighbour.
template <int N, typename S>
INLINE Corners<Vector<Real<S>, N>> load_corners(const Corners<const S*>& from, int64_t channel) {
  return {load<S, N>(from.nw + channel), load<S, N>(from.ne + channel), load<S, N>(from.sw + channel),
          load<S, N>(from.se + channel)};
}

// Calls step(first channel, length) for runs of adjacent channels. In a planar image each is its own run.
template <typename S, typename Step>
INLINE void over_runs(const View<S>& images, Step step) {
  const int64_t length = images.channels_last() ? images.channels : 1;
  for (int64_t channel = 0; channel < images.channels; channel += length) step(channel, length);
}

// Writes every channel of one tile to `out`, which has the layout of `images`.
template <typename S, typename T>
void sample_tile(const View<const S> images, const Tile<T>& tile, bool nearest, const S* zeros,
                 const View<S> out) {
  over_runs(images, [&](int64_t channel, int64_t length) {
    const S* from = images.at(tile.image, channel);
    S* to = out.at(tile.image, channel);
    if (images.has_squares()) {
      tile.for_blocks(STEP(int k, int pixel, int count) {
        const Block<T>& block = tile.blocks[k];
        const auto corners = block.fetch(from, images.row_stride);
        prefetch(to + pixel, kAhead);
        store(to + pixel, nearest ? corners.nw : corners.value(block.y.fraction, block.x.fraction), count);
      });
      return;
    }
    tile.for_pixels(STEP(int k, int lane, int pixel) {
      const Block<T>& block = tile.blocks[k];
      const auto neighbours = block.neighbours(lane, from, images, zeros);
      const T y_fraction = block.y.fraction[lane];
      const T x_fraction = block.x.fraction[lane];
      over_channels<kLanes<T>>(0, length, [&]<int N>(int64_t first) {
        const auto corners = load_corners<N>(neighbours, first);
        const auto values = nearest ? corners.nw : corners.value(y_fraction, x_fraction);
        store<S, N>(to + pixel * out.column_stride + first, values);
      });
    });
  });
}

// Fills the dense `out`, which lies on the grid of `tiling`. A task is one tile of one group of channels.
template <typename S, typename T>
void sample(View<const S> images, const Tiling<T>& tiling, View<S> out, int threads) {
  const std::vector<S> zeros(images.channels);
  const int64_t tiles = tiling.tiles();
  // A few planes at a time stay in the cache from one tile to the next, and give small maps enough tasks.
  const int64_t group_size = images.channels_last() ? images.channels : kPlanes;
  const int64_t groups = ceil_div(images.channels, group_size);
  parallel_for(images.batch * groups * tiles, threads, [=, &zeros](int64_t task) {
    const int64_t image = task / tiles / groups;
    const int64_t group = task / tiles % groups;
    const int64_t first = group * group_size;
    const int64_t stop = std::min(first + group_size, images.channels);
    const Tile<T> tile(tiling, images, image, task % tiles);
    sample_tile(images.slice_channels(first, stop), tile, tiling.rule.nearest, zeros.data(),
                out.slice_channels(first, stop));
  });
}
