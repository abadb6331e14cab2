// The gradients of sampling, by position and by image. `by_x` is the gradient with respect to x, and `grad`
// that with respect to the samples.
#pragma once
#include "sample.h"

constexpr int kPhases = 4;       // See `scatter_squares`.
constexpr int kLineFloats = 16;  // In one cache line.

// Adds the channels' gradients by row position to `slopes[block][0]`, and by column position to `[1]`.
template <typename S, typename T>
void sum_slopes(const View<const S> grad, const View<const S> images, const Tile<T>& tile, const S* zeros,
                Vector<T> (*slopes)[2]) {
  over_runs(images, [&](int64_t channel, int64_t length) {
    const S* from = images.at(tile.image, channel);
    const S* grad_from = grad.at(tile.image, channel);
    if (images.has_squares()) {
      tile.for_blocks(STEP(int k, int pixel, int count) {
        const Block<T>& block = tile.blocks[k];
        const auto corners = block.fetch(from, images.row_stride);
        prefetch(grad_from + pixel, kAhead);
        const Vector<T> upstream = load(grad_from + pixel, count);
        slopes[k][0] += upstream * corners.row_slope(block.x.fraction);
        slopes[k][1] += upstream * corners.column_slope(block.y.fraction);
      });
      return;
    }
    tile.for_pixels(STEP(int k, int lane, int pixel) {
      const Block<T>& block = tile.blocks[k];
      const auto neighbours = block.neighbours(lane, from, images, zeros);
      const T y_fraction = block.y.fraction[lane];
      const T x_fraction = block.x.fraction[lane];
      // Whole vectors of channels are summed lane by lane, and the narrower rest as numbers.
      Vector<T> wide_y{}, wide_x{};
      T narrow_y = 0, narrow_x = 0;
      over_channels<kLanes<T>>(0, length, [&]<int N>(int64_t first) {
        const auto corners = load_corners<N>(neighbours, first);
        const auto upstream = load<S, N>(grad_from + pixel * grad.column_stride + first);
        const auto by_y = upstream * corners.row_slope(x_fraction);
        const auto by_x = upstream * corners.column_slope(y_fraction);
        if constexpr (N == kLanes<T>) {
          wide_y += by_y;
          wide_x += by_x;
        } else {
          narrow_y += reduce(by_y, add);
          narrow_x += reduce(by_x, add);
        }
      });
      slopes[k][0][lane] += narrow_y + reduce(wide_y, add);
      slopes[k][1][lane] += narrow_x + reduce(wide_x, add);
    });
  });
}

// Writes a tile's gradient by one row of an affine map to `to[0..2]`. `slope(k)` is block k's by its shifts.
template <typename T, typename Slope>
INLINE void store_matrix_gradient(const Tile<T>& tile, int columns, Slope slope, T* to) {
  Vector<T> sums[3] = {};
  Cursor<T> at(tile.first, columns);
  tile.for_blocks(STEP(int k, int, int count) {
    const Vector<T> by_shift = masked(lane_numbers<T>() < count, slope(k));
    sums[0] += by_shift * to_real<T>(at.row);
    sums[1] += by_shift * to_real<T>(at.column);
    sums[2] += by_shift;
    at.advance();
  });
  for (int entry = 0; entry < 3; ++entry) to[entry] = reduce(sums[entry], add);
}

// Writes one tile of `by_where`. That is dense in the shape of `where`, but for an affine map it has one row
// for each tile, which the caller sums.
template <typename S, typename T>
void position_gradient(const View<const S> grad, const View<const S> images, const Rule rule,
                       const Tile<T>& tile, const S* zeros, const View<T> by_where) {
  Vector<T> slopes[Tile<T>::kBlocks][2] = {};
  sum_slopes(grad, images, tile, zeros, slopes);
  for (int axis = 0; axis < 2; ++axis) {
    T* to = by_where.at(tile.image, rule.swapped ? 1 - axis : axis);
    const T scale = rule.scale[axis];
    const int size = axis == 0 ? images.rows : images.columns;
    const auto slope = STEP(int k) {
      const Axis<T>& along = axis == 0 ? tile.blocks[k].y : tile.blocks[k].x;
      return along.unless_held(slopes[k][axis], size, rule);
    };
    if (rule.affine) {
      const int tile_number = tile.first / kTile;
      store_matrix_gradient(tile, grad.columns, slope, to + 3 * tile_number);
    } else {
      tile.for_blocks(STEP(int k, int pixel, int count) {
        prefetch(to + pixel, kAhead);
        store(to + pixel, slope(k) * scale, count);
      });
    }
  }
}

// Adds one tile to a `by_images` without squares. `waste` has room for each channel, and takes the shares of
// neighbours outside the image.
template <typename S, typename T>
void scatter_channels(const View<const S> grad, const Tile<T>& tile, T* waste, const View<T> by_images) {
  over_runs(by_images, [&](int64_t channel, int64_t length) {
    const S* grad_from = grad.at(tile.image, channel);
    T* image = by_images.at(tile.image, channel);
    tile.for_pixels(STEP(int k, int lane, int pixel) {
      const Block<T>& block = tile.blocks[k];
      const auto to = block.neighbours(lane, image, by_images, waste);
      const T y_fraction = block.y.fraction[lane];
      const T x_fraction = block.x.fraction[lane];
      over_channels<kLanes<T>>(0, length, [&]<int N>(int64_t first) {
        const auto add_to = [first](T* at, auto values) {
          store<T, N>(at + first, load<T, N>(at + first) + values);
        };
        const auto upstream = load<S, N>(grad_from + pixel * grad.column_stride + first);
        const auto upper = upstream * (1 - y_fraction);
        const auto lower = upstream * y_fraction;
        add_to(to.nw, upper * (1 - x_fraction));
        add_to(to.ne, upper * x_fraction);
        add_to(to.sw, lower * (1 - x_fraction));
        add_to(to.se, lower * x_fraction);
      });
    });
  });
}

// Lists where each sample's square starts, and in `weights[row of the square]` its left and right weight.
template <typename T>
INLINE void list_squares(const Tile<T>& tile, Whole<T>* offsets, T (*weights)[2 * kTile]) {
  constexpr int n = kLanes<T>;
  const Indices<T> lane = lane_numbers<T>();
  const Indices<T> interleaved = (lane >> 1) + (lane & 1) * n;
  tile.for_blocks(STEP(int k, int, int) {
    const Block<T>& block = tile.blocks[k];
    Vector<T> y_weights[2] = {1 - block.y.fraction, block.y.fraction};
    Vector<T> x_weights[2] = {1 - block.x.fraction, block.x.fraction};
    if (block.at_edge) {
      block.move_back(-block.moved_up, y_weights[0], y_weights[1]);
      block.move_back(-block.moved_left, x_weights[0], x_weights[1]);
    }
    std::memcpy(offsets + k * n, &block.offset, sizeof block.offset);
    for (int row = 0; row < 2; ++row) {
      const Vector<T> left = y_weights[row] * x_weights[0];
      const Vector<T> right = y_weights[row] * x_weights[1];
      for (int half = 0; half < 2; ++half)
        store(weights[row] + (2 * k + half) * n, pick(left, right, interleaved + half * n / 2));
    }
  });
}

// Adds one tile to a `by_images` with squares: each sample adds a pair of values to each row of its square.
template <typename S, typename T>
void scatter_squares(const View<const S> grad, const Tile<T>& tile, const View<T> by_images) {
  alignas(kVectorBytes) Whole<T> offsets[kTile];
  alignas(kVectorBytes) T weights[2][2 * kTile];
  list_squares(tile, offsets, weights);
  const int pixels = tile.pixels;
  for (int64_t channel = 0; channel < by_images.channels; ++channel) {
    const S* grad_from = grad.at(tile.image, channel) + tile.first;
    T* upper = by_images.at(tile.image, channel);
    T* lower = upper + by_images.row_stride;
    for (int i = 0; i < pixels; i += kLineFloats) {
      prefetch(grad_from + i, kAhead);
      prefetch(lower + offsets[i], 2 * kAhead);
    }
    // Neighbours' pairs overlap, and a load that straddles a recent store stalls, so they are kept apart.
    for (int phase = 0; phase < kPhases; ++phase) {
      for (int64_t i = phase; i < pixels; i += kPhases) {
        const T upstream = load<S, 1>(grad_from + i)[0];
        const int64_t at = offsets[i];
        store<T, 2>(upper + at, load<T, 2>(upper + at) + upstream * load<T, 2>(weights[0] + 2 * i));
        store<T, 2>(lower + at, load<T, 2>(lower + at) + upstream * load<T, 2>(weights[1] + 2 * i));
      }
    }
  }
}

// Zeroes the rows [first, stop) of one image. `maps` is dense, or some channels of a dense array.
template <typename T>
void clear_rows(const View<T>& maps, int64_t image, int64_t first, int64_t stop) {
  const int64_t pixels = (stop - first) * maps.columns;
  over_runs(maps, [&](int64_t channel, int64_t length) {
    T* start = maps.at(image, channel, first);
    if (length == maps.column_stride) {
      std::fill_n(start, pixels * length, T(0));
      return;
    }
    for (int64_t pixel = 0; pixel < pixels; ++pixel)
      std::fill_n(start + pixel * maps.column_stride, length, T(0));
  });
}

// Fills `by_images` for one image, and calls also(tile) for each tile.
template <typename S, typename T, typename Also>
void image_gradient(View<const S> grad, const Tiling<T>& tiling, int64_t image, View<T> by_images,
                    Also also) {
  std::vector<T> waste(by_images.channels);
  // Rows are cleared just before their first use, so that they are still in the cache.
  int64_t cleared = 0;
  const auto clear_until = [&](int64_t row) {
    const int64_t stop = std::min(row, by_images.rows);
    if (stop <= cleared) return;
    clear_rows(by_images, image, cleared, stop);
    cleared = stop;
  };
  for (int number = 0; number < tiling.tiles(); ++number) {
    const Tile<T> tile(tiling, by_images, image, number);
    Indices<T> last_top{};
    tile.for_blocks(STEP(int k, int, int) { last_top = greater(last_top, tile.blocks[k].y.low); });
    clear_until(reduce(last_top, greater) + 2);  // A sample touches two rows.
    if (by_images.has_squares())
      scatter_squares(grad, tile, by_images);
    else
      scatter_channels(grad, tile, waste.data(), by_images);
    also(tile);
  }
  clear_until(by_images.rows);
}

// How many channels of one image's gradient a task scatters.
template <typename S>
int64_t channels_in_task(const View<const S>& grad, int threads) {
  const bool has_image_for_each = grad.batch % threads == 0;
  const int64_t share = has_image_for_each ? grad.channels : ceil_div(grad.channels, threads);
  // Threads must not share a cache line.
  if (grad.channels_last()) return ceil_div(share, kLineFloats) * kLineFloats;
  return std::min<int64_t>(share, kPlanes);
}

// Fills both gradients. One that is not wanted has an empty batch. One thread owns whole channels of
// `by_images`, so the scatter needs no atomics and its order is fixed. Idle threads work on `by_where`.
template <typename S, typename T>
void sample_gradients(View<const S> grad, View<const S> images, const Tiling<T>& tiling, View<T> by_images,
                      View<T> by_where, int threads) {
  const std::vector<S> zeros(grad.channels);
  const auto by_position = [&](const Tile<T>& tile) {
    position_gradient(grad, images, tiling.rule, tile, zeros.data(), by_where);
  };

  // The first tasks each scatter one group of channels of one image.
  const int64_t group_size = channels_in_task(grad, threads);
  const int64_t groups = ceil_div(grad.channels, group_size);
  const int64_t scatter_tasks = by_images.batch * groups;
  // The first `fused` images, equally many for each thread, get both gradients from that one pass.
  const bool same_squares = groups == 1 && by_images.row_stride == images.row_stride;
  const int64_t fused = same_squares ? std::min(by_images.batch, by_where.batch) / threads * threads : 0;
  const auto scatter_task = [&](int64_t task) {
    const int64_t image = task / groups;
    const int64_t first = task % groups * group_size;
    const int64_t stop = std::min(first + group_size, grad.channels);
    const auto if_fused = [&](const Tile<T>& tile) {
      if (image < fused) by_position(tile);
    };
    image_gradient(grad.slice_channels(first, stop), tiling, image, by_images.slice_channels(first, stop),
                   if_fused);
  };

  // The other tasks each write `by_where` for a run of tiles of one of the other images.
  const int64_t tiles = tiling.tiles();
  const int64_t run_length = std::max<int64_t>(1, kPlanes / grad.channels);
  const int64_t runs = ceil_div(tiles, run_length);
  const int64_t position_tasks = (by_where.batch - fused) * runs;
  const auto position_task = [&](int64_t task) {
    const int64_t image = fused + task / runs;
    const int64_t first = task % runs * run_length;
    const int64_t stop = std::min(first + run_length, tiles);
    for (int64_t number = first; number < stop; ++number) by_position(Tile<T>(tiling, images, image, number));
  };

  uneven_parallel_for(scatter_tasks + position_tasks, threads, [&](int64_t task) {
    if (task < scatter_tasks)
      scatter_task(task);
    else
      position_task(task - scatter_tasks);
  });
}
