// det(I + grad u) by forward differences, and the penalties on it. Fields have adjacent columns.
#pragma once
#include <algorithm>

#include "arrays.h"
#include "simd.h"

// A vector of cells, each named by its upper left pixel. `yx` is the change of the row shift along columns.
template <typename T>
struct Cells {
  Vector<T> yy{}, yx{}, xy{}, xx{};

  // Takes `down` differences between rows and `right` ones between columns. The other lanes stay zero.
  INLINE Cells(const View<const T>& field, const T* y, int down, int right) {
    const T* x = y + field.by_channel;
    if (down)
      yy = load(y + field.by_row, down) - load(y, down), xy = load(x + field.by_row, down) - load(x, down);
    if (right) yx = load(y + 1, right) - load(y, right), xx = load(x + 1, right) - load(x, right);
  }
  INLINE Vector<T> determinant() const { return (1 + yy) * (1 + xx) - yx * xy; }
};

// Calls step(column, pixels, cells) along a row. Whole vectors get constant counts, and so plain loads.
template <typename T, typename Step>
INLINE void along_row(int64_t columns, Step step) {
  int64_t column = 0;
  for (; column + kLanes<T> < columns; column += kLanes<T>) step(column, kLanes<T>, kLanes<T>);
  step(column, int(columns - column), int(columns - column - 1));
}

template <typename T>
void determinants(View<const T> field, View<T> out, int threads) {
  parallel_for(field.batch * out.rows, threads, [=](int64_t i) {
    const T* y = field.at(i / out.rows, 0, i % out.rows);
    T* to = out.at(i / out.rows, 0, i % out.rows);
    along_row<T>(
        field.columns, STEP(int64_t column, int, int cells) {
          store(to + column, Cells<T>(field, y + column, cells, cells).determinant(), cells);
        });
  });
}

// The fields of mammo_kernels.spatial.rule.Weights.
struct Weights {
  double down, right, area, folded;
};

// `out` is (B, 1, H, 1): each row's share of the penalty.
template <typename T>
void penalty(View<const T> field, Weights w, View<T> out, int threads) {
  parallel_for(field.batch * field.rows, threads, [=](int64_t i) {
    const int64_t image = i / field.rows, row = i % field.rows;
    const bool has_cells = row < field.rows - 1;
    const T* y = field.at(image, 0, row);
    Vector<T> down{}, right{}, area{}, folded{};
    along_row<T>(
        field.columns, STEP(int64_t column, int pixels, int cells) {
          const Cells<T> c(field, y + column, has_cells ? pixels : 0, cells);
          down += c.yy * c.yy + c.xy * c.xy;
          right += c.yx * c.yx + c.xx * c.xx;
          const Vector<T> det =
              lane_numbers<T>() < (has_cells ? cells : 0) ? c.determinant() : Vector<T>{} + 1;
          area = det < 0 ? area - det : area;
          folded = det > 0 ? folded : folded + 1;
        });
    *out.at(image, 0, row) =
        reduce(T(w.down) * down + T(w.right) * right + T(w.area) * area + T(w.folded) * folded, add);
  });
}

// The gradient of the determinants, given `grad` as (B, 1, H-1, W-1), or if kPenalty that of the penalty,
// given it as (B, 1, 1, 1). A difference's gradient is added at its far end and taken from its near end, so
// each row hands a carry to the next, and each vector one lane to the next.
template <bool kPenalty, typename T>
void field_gradient(View<const T> grad, View<const T> field, Weights w, View<T> out, int threads) {
  constexpr int64_t kBand = 32;
  const int64_t bands = ceil_div(field.rows, kBand);
  parallel_for(field.batch * bands, threads, [=](int64_t i) {
    const int64_t image = i / bands, first = i % bands * kBand, stop = std::min(first + kBand, field.rows);
    const Indices<T> lane = lane_numbers<T>();
    const T upstream = *grad.at(image, 0);
    const T down = 2 * w.down * upstream, right = 2 * w.right * upstream, area = w.area * upstream;
    for (int64_t row = std::max<int64_t>(first - 1, 0); row < stop; ++row) {
      const bool has_cells = row < field.rows - 1;
      Vector<T> last_yx{}, last_xx{};
      along_row<T>(
          field.columns, STEP(int64_t column, int pixels, int cells) {
            const Cells<T> c(field, field.at(image, 0, row) + column, has_cells ? pixels : 0, cells);
            Vector<T> g{};
            if (has_cells && kPenalty) g = (lane < cells) & (c.determinant() < 0) ? g - area : g;
            if (has_cells && !kPenalty) g = load(grad.at(image, 0, row) + column, cells);
            Vector<T> yy = g * (1 + c.xx), xy = -g * c.yx, yx = -g * c.xy, xx = g * (1 + c.yy);
            if (kPenalty) yy += down * c.yy, xy += down * c.xy, yx += right * c.yx, xx += right * c.xx;
            const auto emit = STEP(int axis, Vector<T> by_down, Vector<T> by_right, Vector<T>& last) {
              T* to = out.at(image, axis, row) + column;
              if (row >= first) {
                const Vector<T> above = row ? load(to, pixels) : Vector<T>{};
                store(to, above + pick(last, by_right, lane + kLanes<T> - 1) - by_right - by_down, pixels);
              }
              if (row + 1 < stop) store(to + out.by_row, by_down, pixels);
              last = by_right;
            };
            emit(0, yy, yx, last_yx), emit(1, xy, xx, last_xx);
          });
    }
  });
}
