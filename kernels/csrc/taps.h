// Where output pixels read the image. This is worked out once for a tile and shared by all channels.
// y is along rows and x along columns.
#pragma once
#include <algorithm>
#include <span>

#include "arrays.h"
#include "simd.h"

// The fields of mammo_kernels.spatial.rule.Rule. `scale` and `offset` are for rows, then columns.
struct Rule {
  bool affine, relative, swapped, nearest, border;
  double scale[2], offset[2];
};

constexpr int kFarOutside = 1 << 16;  // Larger shifts are cut to this before they become integers.
constexpr int kTile = 512;            // Pixels.
// How far to prefetch. A tile visits too many arrays too briefly for the CPU to foresee the next.
constexpr int kAhead = kTile;

// Along one axis a sample lies `fraction` of the way from `low` to `low + 1`.
template <typename T>
struct Axis {
  Indices<T> low;
  Vector<T> fraction;

  // Places the samples at `base + shift`. Splitting the shift first keeps the fraction exact far from 0.
  INLINE void set(Indices<T> base, Vector<T> shift) {
    shift = clamp(shift, -kFarOutside, kFarOutside);
    const Vector<T> whole = round_down<T>(shift);
    low = base + __builtin_convertvector(whole, Indices<T>);
    fraction = shift - whole;
  }

  INLINE void round_half_to_even() {
    const Indices<T> up_from_tie = fraction == T(0.5) ? low & 1 : 0;
    low += fraction > T(0.5) ? 1 : up_from_tie;
    fraction = Vector<T>{};
  }

  // Moves samples that lie beyond the first or last of `size` pixels onto it.
  INLINE void hold_at_border(int size) {
    fraction = masked((low >= 0) & (low < size - 1), fraction);
    low = clamp(low, 0, size - 1);
  }

  // `slope`, or zero for a sample that the border holds: that does not move with its position.
  INLINE Vector<T> unless_held(Vector<T> slope, int size, const Rule& rule) const {
    if (!rule.border) return slope;
    const Indices<T> is_held = (low == size - 1) | ((low == 0) & (fraction == 0));
    return is_held ? Vector<T>{} : slope;
  }
};

// The four neighbours of some samples, by the points of the compass. Outside the image they are zero.
template <typename V>
struct Corners {
  V nw, ne, sw, se;

  // The bilinear interpolation, and below it its two derivatives.
  template <typename F>
  INLINE V value(F y_fraction, F x_fraction) const {
    const V upper = nw + x_fraction * (ne - nw);
    const V lower = sw + x_fraction * (se - sw);
    return upper + y_fraction * (lower - upper);
  }
  template <typename F>
  INLINE V row_slope(F x_fraction) const {
    return (sw - nw) + x_fraction * ((se - ne) - (sw - nw));
  }
  template <typename F>
  INLINE V column_slope(F y_fraction) const {
    return (ne - nw) + y_fraction * ((se - sw) - (ne - nw));
  }
};

// A vector of consecutive output pixels.
template <typename T>
struct Block {
  Axis<T> y, x;
  // For images with squares: where in a plane the 2×2 square starts. At the edge it is moved inside the
  // image, by that many pixels, and `at_edge` says whether that happened in any lane.
  Indices<T> offset, moved_up, moved_left;
  bool at_edge;

  // Sets the fields above from `y` and `x`.
  template <typename S>
  INLINE void place_square(const View<S>& images) {
    const Indices<T> top = clamp(y.low, 0, images.rows - 2);
    const Indices<T> left = clamp(x.low, 0, images.columns - 2);
    offset = top * Whole<T>(images.row_stride) + left;
    moved_up = y.low - top;
    moved_left = x.low - left;
    at_edge = any((moved_up | moved_left) != 0);
  }

  // Reads every lane's neighbours from one channel, after `place_square`.
  template <typename S>
  INLINE Corners<Vector<T>> fetch(const S* plane, int64_t row_stride) const {
    prefetch(plane + offset[0], row_stride + kAhead);
    auto [nw, ne] = load_pairs(plane, offset);
    auto [sw, se] = load_pairs(plane + row_stride, offset);
    if (at_edge) {
      move_back(moved_left, nw, ne);
      move_back(moved_left, sw, se);
      move_back(moved_up, nw, sw);
      move_back(moved_up, ne, se);
    }
    return {nw, ne, sw, se};
  }

  // Turns a pair of values into the pair that lies `moved` further along its axis, with zeros beyond it.
  static INLINE void move_back(Indices<T> moved, Vector<T>& low, Vector<T>& high) {
    const Indices<T> low_bits = Indices<T>(low);
    const Indices<T> high_bits = Indices<T>(high);
    low = Vector<T>((low_bits & (moved == 0)) | (high_bits & (moved == 1)));
    high = Vector<T>((high_bits & (moved == 0)) | (low_bits & (moved == -1)));
  }

  // For other images: the channels of one lane's neighbours in `image`, or `outside` where there is none.
  template <typename S>
  INLINE Corners<S*> neighbours(int lane, S* image, const View<S>& images, S* outside) const {
    const int64_t top = y.low[lane];
    const int64_t left = x.low[lane];
    const int64_t down = images.row_stride;
    const int64_t right = images.column_stride;
    const auto within = [](int64_t i, int64_t size) { return uint64_t(i) < uint64_t(size); };
    if (within(top, images.rows - 1) && within(left, images.columns - 1)) {
      S* nw = image + top * down + left * right;
      return {nw, nw + right, nw + down, nw + down + right};
    }
    const auto at = [&](int64_t row, int64_t column) {
      const bool is_inside = within(row, images.rows) && within(column, images.columns);
      return is_inside ? image + row * down + column * right : outside;
    };
    return {at(top, left), at(top, left + 1), at(top + 1, left), at(top + 1, left + 1)};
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

// Steps through the output grid a vector at a time, and knows each lane's row and column.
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
    const Indices<T> wrapped = column >= columns;  // -1 where true.
    column -= wrapped & columns;
    row += rows_in_step - wrapped;
  }
};

// Where the output pixels [first, first + pixels) of one image read `images`.
template <typename T>
struct Tile {
  static constexpr int kBlocks = kTile / kLanes<T>;
  Block<T> blocks[kBlocks];
  int64_t image;
  int first, pixels;

  template <typename S>
  Tile(const Tiling<T> tiling, const View<S> images, int64_t image, int number)
      : image(image), first(number * kTile), pixels(std::min(kTile, tiling.rows * tiling.columns - first)) {
    place_samples(tiling);
    const std::span<Block<T>> used(blocks, ceil_div(pixels, kLanes<T>));
    if (tiling.rule.nearest) {
      for (Block<T>& block : used) {
        block.y.round_half_to_even();
        block.x.round_half_to_even();
      }
    }
    if (tiling.rule.border) {
      for (Block<T>& block : used) {
        block.y.hold_at_border(images.rows);
        block.x.hold_at_border(images.columns);
      }
    }
    if (images.has_squares())
      for (Block<T>& block : used) block.place_square(images);
  }

  // Calls step(block's number, its first pixel, its real lanes). Whole blocks get a constant, so plain loads.
  template <typename Step>
  INLINE void for_blocks(Step step) const {
    const int whole = pixels / kLanes<T>;
    const int rest = pixels % kLanes<T>;
    const int start = first;
    for (int k = 0; k < whole; ++k) step(k, start + k * kLanes<T>, kLanes<T>);
    if (rest) step(whole, start + whole * kLanes<T>, rest);
  }

  // Calls step(block's number, lane, pixel).
  template <typename Step>
  INLINE void for_pixels(Step step) const {
    for (unsigned i = 0, stop = pixels, start = first; i < stop; ++i)
      step(i / kLanes<T>, i % kLanes<T>, start + i);
  }

 private:
  // One axis's channel of `where`, and the rule's numbers for it.
  struct Source {
    const T* values;
    T scale, offset;
  };

  // Sets `y` and `x` of every block from `tiling.where`.
  INLINE void place_samples(const Tiling<T>& tiling) {
    const Rule rule = tiling.rule;
    const int64_t stride = tiling.where.column_stride;
    const Source y{tiling.where.at(image, rule.swapped ? 1 : 0), T(rule.scale[0]), T(rule.offset[0])};
    const Source x{tiling.where.at(image, rule.swapped ? 0 : 1), T(rule.scale[1]), T(rule.offset[1])};

    // Three ways to find a block's shifts along one axis.
    const auto from_matrix = STEP(Source source, const Cursor<T>& at, int, int) {
      const T* entries = source.values;
      return entries[stride] * to_real<T>(at.column) +
             (entries[0] * to_real<T>(at.row) + entries[2 * stride]);
    };
    const auto from_adjacent_shifts = STEP(Source source, const Cursor<T>&, int pixel, int count) {
      prefetch(source.values + pixel, kAhead);
      return load(source.values + pixel, count);
    };
    const auto from_any_positions = STEP(Source source, const Cursor<T>&, int pixel, int count) {
      const auto position = STEP(int lane) {
        const int real_lane = lane < count ? lane : 0;
        return source.values[(pixel + real_lane) * stride];
      };
      return build<Vector<T>>(position) * source.scale + source.offset;
    };

    // Each way gets a loop of its own: with one channel, these loops take half of the time.
    const auto place_all = STEP(bool relative, auto shifts) {
      Cursor<T> at(first, tiling.columns);
      for_blocks(STEP(int k, int pixel, int count) {
        blocks[k].y.set(relative ? at.row : Indices<T>{}, shifts(y, at, pixel, count));
        blocks[k].x.set(relative ? at.column : Indices<T>{}, shifts(x, at, pixel, count));
        at.advance();
      });
    };
    if (rule.affine)
      place_all(true, from_matrix);
    else if (rule.relative && stride == 1)
      place_all(true, from_adjacent_shifts);
    else
      place_all(rule.relative, from_any_positions);
  }
};
