// The gradients of sampling, by position and by image.
#pragma once
#include "sample.h"

constexpr int kPhases = 4;

// Sums the channels' gradients by row position into `by[block][0]`, and by column position into `[1]`.
template <typename S, typename T>
void sum_slopes(const View<const S> grad, const View<const S> images, const Tile<T>& tile, const S* zeros,
                Vector<T> (*by)[2]) {
  over_runs(images, [&](int64_t channel, int64_t length) {
    const S *from = images.at(tile.image, channel), *upstream = grad.at(tile.image, channel);
    if (images.has_squares())
      return tile.for_blocks(STEP(int k, int pixel, int count) {
        const Block<T>& b = tile.blocks[k];
        const auto corners = b.fetch(from, images.by_row);
        prefetch(upstream + pixel, kAhead);
        const Vector<T> g = load(upstream + pixel, count);
        by[k][0] += g * corners.row_slope(b.x.fraction);
        by[k][1] += g * corners.column_slope(b.y.fraction);
      });
    tile.for_pixels(STEP(int k, int lane, int pixel) {
      const Block<T>& b = tile.blocks[k];
      const auto neighbours = b.neighbours(lane, from, images, zeros);
      const T fy = b.y.fraction[lane], fx = b.x.fraction[lane];
      Vector<T> wide_y{}, wide_x{};
      T by_y = 0, by_x = 0;
      over_channels<kLanes<T>>(0, length, [&]<int N>(int64_t c) {
        const auto corners = load_corners<N>(neighbours, c);
        const auto g = load<S, N>(upstream + pixel * grad.by_column + c);
        const auto y = g * corners.row_slope(fx), x = g * corners.column_slope(fy);
        if constexpr (N == kLanes<T>)
          wide_y += y, wide_x += x;
        else
          by_y += reduce(y, add), by_x += reduce(x, add);
      });
      by[k][0][lane] += by_y + reduce(wide_y, add);
      by[k][1][lane] += by_x + reduce(wide_x, add);
    });
  });
}

// `out` has the shape of `where`, but for an affine map one row for each tile, which the caller sums.
template <typename S, typename T>
void position_gradient(const View<const S> grad, const View<const S> images, const Rule rule,
                       const Tile<T>& tile, const S* zeros, const View<T> out) {
  Vector<T> by[Tile<T>::kBlocks][2] = {};
  sum_slopes(grad, images, tile, zeros, by);
  for (int axis = 0; axis < 2; ++axis) {
    T *to = out.at(tile.image, axis ^ rule.swapped), scale = rule.scale[axis];
    const int size = axis ? images.columns : images.rows;
    const auto slope = STEP(int k) {
      return (axis ? tile.blocks[k].x : tile.blocks[k].y).unless_held(by[k][axis], size, rule);
    };
    if (!rule.affine) {
      tile.for_blocks(STEP(int k, int pixel, int count) {
        prefetch(to + pixel, kAhead);
        store(to + pixel, slope(k) * scale, count);
      });
      continue;
    }
    Vector<T> sums[3] = {};
    Cursor<T> at(tile.first, grad.columns);
    tile.for_blocks(STEP(int k, int, int count) {
      const Vector<T> g = only(lane_numbers<T>() < count, slope(k));
      sums[0] += g * to_real<T>(at.row), sums[1] += g * to_real<T>(at.column), sums[2] += g;
      at.advance();
    });
    for (int j = 0; j < 3; ++j) to[tile.first / kTile * 3 + j] = reduce(sums[j], add);
  }
}

template <typename S, typename T>
void scatter_channels(const View<const S> grad, const Tile<T>& tile, T* waste, const View<T> out) {
  over_runs(out, [&](int64_t channel, int64_t length) {
    const S* upstream = grad.at(tile.image, channel);
    T* image = out.at(tile.image, channel);
    tile.for_pixels(STEP(int k, int lane, int pixel) {
      const Block<T>& b = tile.blocks[k];
      const auto to = b.neighbours(lane, image, out, waste);
      const T fy = b.y.fraction[lane], fx = b.x.fraction[lane];
      over_channels<kLanes<T>>(0, length, [&]<int N>(int64_t c) {
        const auto g = load<S, N>(upstream + pixel * grad.by_column + c), upper = g * (1 - fy),
                   lower = g * fy;
        const auto add_to = [c](T* at, auto values) { store<T, N>(at + c, load<T, N>(at + c) + values); };
        add_to(to.nw, upper * (1 - fx)), add_to(to.ne, upper * fx);
        add_to(to.sw, lower * (1 - fx)), add_to(to.se, lower * fx);
      });
    });
  });
}

// Each sample adds a pair of values to each row of its square.
template <typename S, typename T>
void scatter_squares(const View<const S> grad, const Tile<T>& tile, const View<T> out) {
  constexpr int n = kLanes<T>;
  alignas(kVectorBytes) Whole<T> offsets[kTile];
  alignas(kVectorBytes) T weights[2][2 * kTile];
  const Indices<T> lane = lane_numbers<T>(), interleaved = (lane >> 1) + (lane & 1) * n;
  tile.for_blocks(STEP(int k, int, int) {
    const Block<T>& b = tile.blocks[k];
    Vector<T> y[2] = {1 - b.y.fraction, b.y.fraction}, x[2] = {1 - b.x.fraction, b.x.fraction};
    if (b.at_edge) b.move_back(-b.moved_up, y[0], y[1]), b.move_back(-b.moved_left, x[0], x[1]);
    std::memcpy(offsets + k * n, &b.offset, sizeof b.offset);
    for (int r = 0; r < 2; ++r)
      for (int half = 0; half < 2; ++half)
        store(weights[r] + (2 * k + half) * n, pick(y[r] * x[0], y[r] * x[1], interleaved + half * n / 2));
  });
  const int pixels = tile.pixels;
  for (int64_t c = 0; c < out.channels; ++c) {
    const S* upstream = grad.at(tile.image, c) + tile.first;
    T *upper = out.at(tile.image, c), *lower = upper + out.by_row;
    for (int i = 0; i < pixels; i += 16)
      prefetch(upstream + i, kAhead), prefetch(lower + offsets[i], 2 * kAhead);
    // Neighbours' pairs overlap, and a load that straddles a recent store stalls, so they are kept apart.
    for (int phase = 0; phase < kPhases; ++phase)
      for (int64_t i = phase; i < pixels; i += kPhases) {
        const T g = load<S, 1>(upstream + i)[0];
        const int64_t at = offsets[i];
        store<T, 2>(upper + at, load<T, 2>(upper + at) + g * load<T, 2>(weights[0] + 2 * i));
        store<T, 2>(lower + at, load<T, 2>(lower + at) + g * load<T, 2>(weights[1] + 2 * i));
      }
  }
}

// Fills the dense `out` for one image, and hands each tile on to `also`.
template <typename S, typename T, typename Also>
void image_gradient(View<const S> grad, const Tiling<T>& tiling, int64_t image, View<T> out, Also also) {
  std::vector<T> waste(out.channels);
  // Rows are cleared just before their first use, so that they are still in the cache.
  int64_t cleared = 0;
  const auto clear_until = [&](int64_t row) {
    if ((row = std::min(row, out.rows)) <= cleared) return;
    const int64_t pixels = (row - cleared) * out.columns;
    over_runs(out, [&](int64_t channel, int64_t length) {
      T* start = out.at(image, channel, cleared);
      if (length == out.by_column) return void(std::fill_n(start, pixels * length, T(0)));
      for (int64_t p = 0; p < pixels; ++p) std::fill_n(start + p * out.by_column, length, T(0));
    });
    cleared = row;
  };
  for (int number = 0; number < tiling.tiles(); ++number) {
    const Tile<T> tile(tiling, out, image, number);
    Indices<T> lowest{};
    tile.for_blocks(STEP(int k, int, int) { lowest = greater(lowest, tile.blocks[k].y.low); });
    clear_until(reduce(lowest, greater) + 2);
    if (out.has_squares())
      scatter_squares(grad, tile, out);
    else
      scatter_channels(grad, tile, waste.data(), out);
    also(tile);
  }
  clear_until(out.rows);
}

// A gradient that is not wanted has an empty batch. One thread owns whole channels of `by_images`, so the
// scatter needs no atomics and its order is fixed. Threads that this leaves idle work on `by_where`.
template <typename S, typename T>
void sample_gradients(View<const S> grad, View<const S> images, const Tiling<T>& tiling, View<T> by_images,
                      View<T> by_where, int threads) {
  const std::vector<S> zeros(grad.channels);
  const int64_t channels = grad.channels, tiles = tiling.tiles();
  const int64_t share = grad.batch % threads == 0 ? channels : ceil_div(channels, threads);
  // Threads must not share a cache line.
  const int64_t group = grad.channels_last() ? ceil_div(share, 16) * 16 : std::min<int64_t>(share, kPlanes);
  const int64_t groups = ceil_div(channels, group), scatters = by_images.batch * groups;
  // These images get both gradients from one pass.
  const bool same_squares = groups == 1 && by_images.by_row == images.by_row;
  const int64_t fused = same_squares ? std::min(by_images.batch, by_where.batch) / threads * threads : 0;
  const int64_t run = std::max<int64_t>(1, kPlanes / channels), runs = ceil_div(tiles, run);
  const auto by_position = [&](const Tile<T>& tile) {
    position_gradient(grad, images, tiling.rule, tile, zeros.data(), by_where);
  };
  uneven_parallel_for(scatters + (by_where.batch - fused) * runs, threads, [&](int64_t i) {
    if (i < scatters) {
      const int64_t first = i % groups * group, stop = std::min(first + group, channels);
      return image_gradient(grad.only(first, stop), tiling, i / groups, by_images.only(first, stop),
                            [&](const Tile<T>& tile) { i < fused ? by_position(tile) : void(); });
    }
    const int64_t image = fused + (i - scatters) / runs, first = (i - scatters) % runs * run;
    for (int64_t number = first; number < std::min(first + run, tiles); ++number)
      by_position(Tile<T>(tiling, images, image, number));
  });
}
