// det(I + grad u) by forward differences. `y` and `x` point at one row of the field's two channels.
#pragma once
#include <algorithm>

#include "common.h"

template <typename T>
struct Cell {
  T yy, yx, xy, xx;  // yx is the derivative of the mapped row along columns.
  Cell(const T* y, const T* x, int i, int columns)
      : yy(1 + (y[i + columns] - y[i])),
        yx(y[i + 1] - y[i]),
        xy(x[i + columns] - x[i]),
        xx(1 + (x[i + 1] - x[i])) {}
};

template <typename T>
VECTORISED void determinant_row(const T* y, const T* x, T* out, int columns) {
#pragma omp simd
  for (int i = 0; i < columns - 1; ++i) {
    const Cell<T> cell(y, x, i, columns);
    out[i] = cell.yy * cell.xx - cell.yx * cell.xy;
  }
}

// A pixel is the corner of one cell, the right neighbour of a second and the lower neighbour of a third.
// `grad` is the image's whole (rows - 1, columns - 1) plane.
template <typename T>
VECTORISED void determinant_gradient_row(const T* grad, const T* y, const T* x, T* out_y, T* out_x, int row,
                                         Shape s) {
  const int cells = s.columns - 1;
  std::fill_n(out_y, s.columns, T(0));
  std::fill_n(out_x, s.columns, T(0));
  if (row < s.rows - 1) {
    const T* g = grad + int64_t(row) * cells;
#pragma omp simd
    for (int i = 0; i < cells; ++i) {
      const Cell<T> cell(y, x, i, s.columns);
      out_y[i] += g[i] * (cell.xy - cell.xx);
      out_x[i] += g[i] * (cell.yx - cell.yy);
    }
#pragma omp simd
    for (int i = 0; i < cells; ++i) {
      const Cell<T> cell(y, x, i, s.columns);
      out_y[i + 1] -= g[i] * cell.xy;
      out_x[i + 1] += g[i] * cell.yy;
    }
  }
  if (row > 0) {
    const T* g = grad + int64_t(row - 1) * cells;
#pragma omp simd
    for (int i = 0; i < cells; ++i) {
      const Cell<T> cell(y - s.columns, x - s.columns, i, s.columns);
      out_y[i] += g[i] * cell.xx;
      out_x[i] -= g[i] * cell.yx;
    }
  }
}
