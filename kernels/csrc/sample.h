// Sampling. Planar images are vectorised along rows, channels-last ones along channels.
#pragma once
#include <vector>

#include "taps.h"

constexpr int kPlanes = 16;

// Calls step<N>(first channel) so that the widths N, as large as fit, cover [first, stop).
template <int N, typename Step>
INLINE void over_channels(int64_t first, int64_t stop, Step step) {
  for (; first + N <= stop; first += N) step.template operator()<N>(first);
  if constexpr (N > 1)
    if (first < stop) over_channels<N == 4 ? 1 : N / 2>(first, stop, step);
}

template <int N, typename S>
INLINE Corners<Vector<Real<S>, N>> load_corners(const Corners<const S*>& from, int64_t channel) {
  return {load<S, N>(from.nw + channel), load<S, N>(from.ne + channel), load<S, N>(from.sw + channel),
          load<S, N>(from.se + channel)};
}

// Calls step(first channel, length) for runs of adjacent channels. In a planar image each is its own run.
template <typename S, typename Step>
INLINE void over_runs(const View<S>& images, Step step) {
  const int64_t length = images.channels_last() ? images.channels : 1;
  for (int64_t c = 0; c < images.channels; c += length) step(c, length);
}

template <typename S, typename T>
void sample_tile(const View<const S> images, const Tile<T>& tile, bool nearest, const S* zeros,
                 const View<S> out) {
  over_runs(images, [&](int64_t channel, int64_t length) {
    const S* from = images.at(tile.image, channel);
    S* to = out.at(tile.image, channel);
    if (images.has_squares())
      return tile.for_blocks(STEP(int k, int pixel, int count) {
        const Block<T>& b = tile.blocks[k];
        const auto corners = b.fetch(from, images.by_row);
        prefetch(to + pixel, kAhead);
        store(to + pixel, nearest ? corners.nw : corners.value(b.y.fraction, b.x.fraction), count);
      });
    tile.for_pixels(STEP(int k, int lane, int pixel) {
      const Block<T>& b = tile.blocks[k];
      const auto neighbours = b.neighbours(lane, from, images, zeros);
      const T fy = b.y.fraction[lane], fx = b.x.fraction[lane];
      over_channels<kLanes<T>>(0, length, [&]<int N>(int64_t c) {
        const auto corners = load_corners<N>(neighbours, c);
        store<S, N>(to + pixel * out.by_column + c, nearest ? corners.nw : corners.value(fy, fx));
      });
    });
  });
}

template <typename S, typename T>
void sample(View<const S> images, const Tiling<T>& tiling, View<S> out, int threads) {
  const std::vector<S> zeros(images.channels);
  const int64_t tiles = tiling.tiles();
  // A few planes at a time stay in the cache from one tile to the next, and give small maps enough tasks.
  const int64_t group = images.channels_last() ? images.channels : kPlanes;
  const int64_t groups = ceil_div(images.channels, group);
  parallel_for(images.batch * groups * tiles, threads, [=, &zeros](int64_t i) {
    const int64_t first = i / tiles % groups * group, stop = std::min(first + group, images.channels);
    const Tile<T> tile(tiling, images, i / tiles / groups, i % tiles);
    sample_tile(images.only(first, stop), tile, tiling.rule.nearest, zeros.data(), out.only(first, stop));
  });
}
