// det(I + grad u) by forward differences, and the penalties on it. A field is a planar (B, 2, H, W)
// displacement. y is along rows and x along columns.
#pragma once
#include <algorithm>

#include "arrays.h"
#include "simd.h"

// A vector of cells, each named by its upper left pixel. `yx` is the change of the row shift along columns.
template <typename T>
struct Cells {
  Vector<T> yy{}, yx{}, xy{}, xx{};

  // From `y`, in channel 0, takes `down` differences between rows and `right` ones between columns. The
  // other lanes stay zero.
  INLINE Cells(const View<const T>& field, const T* y, int down, int right) {
    const T* x = y + field.channel_stride;
    if (down) {
      yy = load(y + field.row_stride, down) - load(y, down);
      xy = load(x + field.row_stride, down) - load(x, down);
    }
    if (right) {
      yx = load(y + 1, right) - load(y, right);
      xx = load(x + 1, right) - load(x, right);
    }
  }

  INLINE Vector<T> determinant() const { return (1 + yy) * (1 + xx) - yx * xy; }
};

// Calls step(column, pixels, cells) for each vector of a row; the last has one cell fewer than pixels.
// Whole vectors get constant counts, and so plain loads.
template <typename T, typename Step>
INLINE void along_row(int64_t columns, Step step) {
  int64_t column = 0;
  for (; column + kLanes<T> < columns; column += kLanes<T>) step(column, kLanes<T>, kLanes<T>);
  step(column, int(columns - column), int(columns - column - 1));
}

// Fills `out`, (B, 1, H-1, W-1).
template <typename T>
void determinants(View<const T> field, View<T> out, int threads) {
  parallel_for(field.batch * out.rows, threads, [=](int64_t task) {
    const int64_t image = task / out.rows;
    const int64_t row = task % out.rows;
    const T* y = field.at(image, 0, row);
    T* to = out.at(image, 0, row);
    const auto write_vector = STEP(int64_t column, int, int n_cells) {
      const Cells<T> cells(field, y + column, n_cells, n_cells);
      store(to + column, cells.determinant(), n_cells);
    };
    along_row<T>(field.columns, write_vector);
  });
}

// The fields of mammo_kernels.spatial.rule.Weights.
struct Weights {
  double down, right, area, folded;
};

// Fills `out`, (B, 1, H, 1), with each row's share of the penalty.
template <typename T>
void penalty(View<const T> field, Weights weights, View<T> out, int threads) {
  parallel_for(field.batch * field.rows, threads, [=](int64_t task) {
    const int64_t image = task / field.rows;
    const int64_t row = task % field.rows;
    const bool has_below = row < field.rows - 1;
    const T* y = field.at(image, 0, row);
    Vector<T> down{}, right{}, area{}, folded{};
    const auto add_vector = STEP(int64_t column, int n_pixels, int n_cells) {
      const Cells<T> cells(field, y + column, has_below ? n_pixels : 0, n_cells);
      down += cells.yy * cells.yy + cells.xy * cells.xy;
      right += cells.yx * cells.yx + cells.xx * cells.xx;
      const Indices<T> is_cell = lane_numbers<T>() < (has_below ? n_cells : 0);
      const Vector<T> determinant = is_cell ? cells.determinant() : Vector<T>{} + 1;
      area = determinant < 0 ? area - determinant : area;
      folded = determinant > 0 ? folded : folded + 1;
    };
    along_row<T>(field.columns, add_vector);
    const Vector<T> weighted = T(weights.down) * down + T(weights.right) * right + T(weights.area) * area +
                               T(weights.folded) * folded;
    *out.at(image, 0, row) = reduce(weighted, add);
  });
}

// Fills the dense `by_field` with the gradient of the determinants, given `grad` as (B, 1, H-1, W-1), or if
// kPenalty with that of the penalty, given it as (B, 1, 1, 1). Only the penalty uses `weights`.
//
// A difference's gradient is added at its far end and taken from its near end, so each row hands a carry to
// the next, and each vector one lane to the next. A task is a band of rows, and starts a row early for that.
template <bool kPenalty, typename T>
void field_gradient(View<const T> grad, View<const T> field, Weights weights, View<T> by_field, int threads) {
  constexpr int64_t kBandRows = 32;
  const int64_t bands = ceil_div(field.rows, kBandRows);
  parallel_for(field.batch * bands, threads, [=](int64_t task) {
    const int64_t image = task / bands;
    const int64_t first = task % bands * kBandRows;
    const int64_t stop = std::min(first + kBandRows, field.rows);
    const Indices<T> lane = lane_numbers<T>();
    const T upstream = *grad.at(image, 0);
    const T down = 2 * weights.down * upstream;
    const T right = 2 * weights.right * upstream;
    const T area = weights.area * upstream;
    for (int64_t row = std::max<int64_t>(first - 1, 0); row < stop; ++row) {
      const bool has_below = row < field.rows - 1;
      Vector<T> previous_by_yx{}, previous_by_xx{};
      const auto write_vector = STEP(int64_t column, int n_pixels, int n_cells) {
        const Cells<T> cells(field, field.at(image, 0, row) + column, has_below ? n_pixels : 0, n_cells);
        Vector<T> by_determinant{};
        if (has_below && kPenalty) {
          const Indices<T> is_negative = (lane < n_cells) & (cells.determinant() < 0);
          by_determinant = is_negative ? by_determinant - area : by_determinant;
        } else if (has_below) {
          by_determinant = load(grad.at(image, 0, row) + column, n_cells);
        }
        Vector<T> by_yy = by_determinant * (1 + cells.xx);
        Vector<T> by_xy = -by_determinant * cells.yx;
        Vector<T> by_yx = -by_determinant * cells.xy;
        Vector<T> by_xx = by_determinant * (1 + cells.yy);
        if (kPenalty) {
          by_yy += down * cells.yy;
          by_xy += down * cells.xy;
          by_yx += right * cells.yx;
          by_xx += right * cells.xx;
        }
        const auto write_channel = STEP(int channel, Vector<T> by_down, Vector<T> by_right,
                                        Vector<T>& previous_by_right) {
          T* to = by_field.at(image, channel, row) + column;
          if (row >= first) {
            const Vector<T> from_above = row ? load(to, n_pixels) : Vector<T>{};
            const Vector<T> from_left = pick(previous_by_right, by_right, lane + kLanes<T> - 1);
            store(to, from_above + from_left - by_right - by_down, n_pixels);
          }
          if (row + 1 < stop) store(to + by_field.row_stride, by_down, n_pixels);
          previous_by_right = by_right;
        };
        write_channel(0, by_yy, by_yx, previous_by_yx);
        write_channel(1, by_xy, by_xx, previous_by_xx);
      };
      along_row<T>(field.columns, write_vector);
    }
  });
}
