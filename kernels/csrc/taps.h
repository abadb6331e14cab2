// Where output pixels read the image. This is worked out once for a tile and shared by all channels.
#pragma once
#include <algorithm>
#include <span>

#include "arrays.h"
#include "simd.h"

// The fields of mammo_kernels.spatial.rule.Rule.
struct Rule {
  bool affine, relative, swapped, nearest, border;
  double scale[2], offset[2];
};

constexpr int kFarOutside = 1 << 16;
constexpr int kTile = 512;     // Pixels.
constexpr int kAhead = kTile;  // A tile visits too many arrays too briefly for the CPU to foresee the next.

// Along one axis a sample lies `fraction` of the way from `low` to `low + 1`.
template <typename T>
struct Axis {
  Indices<T> low;
  Vector<T> fraction;

  // Splitting the shift before the base is added keeps the fraction exact far from the origin.
  INLINE void set(Indices<T> base, Vector<T> shift) {
    shift = clamp(shift, -kFarOutside, kFarOutside);
    const Vector<T> whole = round_down<T>(shift);
    low = base + __builtin_convertvector(whole, Indices<T>), fraction = shift - whole;
  }

  INLINE void round_half_to_even() {
    low += fraction > T(0.5) ? 1 : fraction == T(0.5) ? low & 1 : 0;
    fraction = Vector<T>{};
  }

  INLINE void hold_at_border(int size) {
    fraction = only((low >= 0) & (low < size - 1), fraction);
    low = clamp(low, 0, size - 1);
  }

  // A sample that the border holds does not move with its position.
  INLINE Vector<T> unless_held(Vector<T> slope, int size, const Rule& rule) const {
    if (!rule.border) return slope;
    return (low == size - 1) | ((low == 0) & (fraction == 0)) ? Vector<T>{} : slope;
  }
};

// The four neighbours of some samples. Outside the image they are zero.
template <typename V>
struct Corners {
  V nw, ne, sw, se;

  template <typename F>
  INLINE V value(F fy, F fx) const {
    const V upper = nw + fx * (ne - nw), lower = sw + fx * (se - sw);
    return upper + fy * (lower - upper);
  }
  template <typename F>
  INLINE V row_slope(F fx) const {
    return (sw - nw) + fx * ((se - ne) - (sw - nw));
  }
  template <typename F>
  INLINE V column_slope(F fy) const {
    return (ne - nw) + fy * ((se - sw) - (ne - nw));
  }
};

// A vector of consecutive output pixels.
template <typename T>
struct Block {
  Axis<T> y, x;
  // For planar images: the 2×2 square of pixels, moved inside the image if it is at the edge.
  Indices<T> offset, moved_up, moved_left;
  bool at_edge;

  template <typename S>
  INLINE void place_square(const View<S>& images) {
    const Indices<T> top = clamp(y.low, 0, images.rows - 2), left = clamp(x.low, 0, images.columns - 2);
    offset = top * Whole<T>(images.by_row) + left, moved_up = y.low - top, moved_left = x.low - left;
    at_edge = any((moved_up | moved_left) != 0);
  }

  template <typename S>
  INLINE Corners<Vector<T>> fetch(const S* plane, int64_t by_row) const {
    prefetch(plane + offset[0], by_row + kAhead);
    auto [nw, ne] = load_pairs(plane, offset);
    auto [sw, se] = load_pairs(plane + by_row, offset);
    if (at_edge) {
      move_back(moved_left, nw, ne), move_back(moved_left, sw, se);
      move_back(moved_up, nw, sw), move_back(moved_up, ne, se);
    }
    return {nw, ne, sw, se};
  }

  static INLINE void move_back(Indices<T> moved, Vector<T>& low, Vector<T>& high) {
    const Indices<T> a = Indices<T>(low), b = Indices<T>(high);
    low = Vector<T>((a & (moved == 0)) | (b & (moved == 1)));
    high = Vector<T>((b & (moved == 0)) | (a & (moved == -1)));
  }

  // For channels-last images: the channels of one lane's neighbours, or `outside` where there is none.
  template <typename S>
  INLINE Corners<S*> neighbours(int lane, S* image, const View<S>& images, S* outside) const {
    const int64_t r = y.low[lane], c = x.low[lane], down = images.by_row, right = images.by_column;
    const auto within = [](int64_t i, int64_t size) { return uint64_t(i) < uint64_t(size); };
    if (within(r, images.rows - 1) && within(c, images.columns - 1)) {
      S* nw = image + r * down + c * right;
      return {nw, nw + right, nw + down, nw + down + right};
    }
    const auto at = [&](int64_t r, int64_t c) {
      return within(r, images.rows) && within(c, images.columns) ? image + r * down + c * right : outside;
    };
    return {at(r, c), at(r, c + 1), at(r + 1, c), at(r + 1, c + 1)};
  }
};

// The output grid, cut into tiles of consecutive pixels. Arrays on it have no gaps between their rows.
template <typename T>
struct Tiling {
  View<const T> where;
  Rule rule;
  int rows, columns;

  int64_t tiles() const { return ceil_div(rows * columns, kTile); }
};

// Steps through the output grid a vector at a time.
template <typename T>
struct Cursor {
  Indices<T> row, column;
  int columns, rows_in_step, columns_in_step;

  Cursor(int pixel, int columns)
      : row(build<Indices<T>>([=](int i) { return (pixel + i) / columns; })),
        column(pixel + lane_numbers<T>() - row * columns),
        columns(columns),
        rows_in_step(kLanes<T> / columns),
        columns_in_step(kLanes<T> % columns) {}

  INLINE void advance() {
    column += columns_in_step;
    const Indices<T> wrapped = column >= columns;
    column -= wrapped & columns, row += rows_in_step - wrapped;
  }
};

template <typename T>
struct Tile {
  static constexpr int kBlocks = kTile / kLanes<T>;
  Block<T> blocks[kBlocks];
  int64_t image;
  int first, pixels;

  template <typename S>
  Tile(const Tiling<T> tiling, const View<S> images, int64_t image, int number)
      : image(image), first(number * kTile), pixels(std::min(kTile, tiling.rows * tiling.columns - first)) {
    const Rule rule = tiling.rule;
    const int64_t step = tiling.where.by_column;
    const T *y = tiling.where.at(image, rule.swapped), *x = tiling.where.at(image, !rule.swapped);
    const T y_scale = rule.scale[0], x_scale = rule.scale[1], y_offset = rule.offset[0],
            x_offset = rule.offset[1];
    // Each choice gets a loop of its own: with one channel, these loops take half of the time.
    const auto set_all = STEP(bool relative, auto shift) {
      Cursor<T> at(first, tiling.columns);
      for_blocks(STEP(int k, int pixel, int count) {
        blocks[k].y.set(relative ? at.row : Indices<T>{}, shift(y, y_scale, y_offset, at, pixel, count));
        blocks[k].x.set(relative ? at.column : Indices<T>{}, shift(x, x_scale, x_offset, at, pixel, count));
        at.advance();
      });
    };
    if (rule.affine) {
      set_all(
          true, STEP(const T* m, T, T, const Cursor<T>& at, int, int) {
            return m[step] * to_real<T>(at.column) + (m[0] * to_real<T>(at.row) + m[2 * step]);
          });
    } else if (rule.relative && step == 1) {
      set_all(
          true, STEP(const T* from, T, T, auto&, int pixel, int count) {
            prefetch(from + pixel, kAhead);
            return load(from + pixel, count);
          });
    } else {
      set_all(
          rule.relative, STEP(const T* from, T scale, T offset, auto&, int pixel, int count) {
            return build<Vector<T>>(STEP(int i) { return from[(pixel + (i < count ? i : 0)) * step]; }) *
                       scale +
                   offset;
          });
    }
    const std::span<Block<T>> all(blocks, ceil_div(pixels, kLanes<T>));
    if (rule.nearest)
      for (Block<T>& b : all) b.y.round_half_to_even(), b.x.round_half_to_even();
    if (rule.border)
      for (Block<T>& b : all) b.y.hold_at_border(images.rows), b.x.hold_at_border(images.columns);
    if (images.has_squares())
      for (Block<T>& b : all) b.place_square(images);
  }

  // Calls step(block's number, its first pixel, its real lanes). Whole blocks get a constant, so plain loads.
  template <typename Step>
  INLINE void for_blocks(Step step) const {
    const int whole = pixels / kLanes<T>, rest = pixels % kLanes<T>, start = first;
    for (int k = 0; k < whole; ++k) step(k, start + k * kLanes<T>, kLanes<T>);
    if (rest) step(whole, start + whole * kLanes<T>, rest);
  }

  // Calls step(block's number, lane, pixel).
  template <typename Step>
  INLINE void for_pixels(Step step) const {
    for (unsigned i = 0, stop = pixels, start = first; i < stop; ++i)
      step(i / kLanes<T>, i % kLanes<T>, start + i);
  }
};
