// Bilinear warp with zero padding. Weights are worked out once per tile and shared by all channels.
#pragma once
#include <algorithm>
#include <cmath>

#include "common.h"

constexpr int kTile = 512;

// Along one axis a sample reads positions `base` and `base + 1`. The pair is clamped into the image and
// the weights move with it, so the loads that follow need no bounds check.
template <typename T>
struct Axis {
  int base[kTile];
  T low[kTile], high[kTile], low_slope[kTile], high_slope[kTile];

  template <bool kSlopes>
  void set(int i, int position, T shift, int size) {
    const T limit = T(size + 1);
    shift = shift > -limit ? shift : -limit;  // Also sends NaN outside the image.
    shift = shift < limit ? shift : limit;
    const T whole = std::floor(shift), fraction = shift - whole;
    const int wanted = position + int(whole), last = size > 1 ? size - 2 : 0;
    const int floored = wanted > 0 ? wanted : 0, clamped = floored < last ? floored : last;
    const T inside = wanted == clamped ? 1 : 0, before = wanted == clamped - 1 ? 1 : 0;
    const T after = wanted == clamped + 1 ? 1 : 0, has_pair = size > 1 ? 1 : 0;
    base[i] = clamped;
    low[i] = inside * (1 - fraction) + before * fraction;
    high[i] = has_pair * (inside * fraction + after * (1 - fraction));
    if constexpr (kSlopes) {
      low_slope[i] = before - inside;
      high_slope[i] = has_pair * (inside - after);
    }
  }
};

template <typename T, bool kSlopes>
struct Tile {
  Axis<T> y, x;
  int offset[kTile];
  int count, down, right;

  Tile(const T* __restrict field, Shape s, int64_t first)
      : count(int(std::min<int64_t>(kTile, s.plane() - first))),
        down(s.rows > 1 ? s.columns : 0),
        right(s.columns > 1) {
    const T *row_shift = field + first, *column_shift = row_shift + s.plane();
    for (int start = 0; start < count;) {
      const int row = int((first + start) / s.columns), column = int((first + start) % s.columns);
      const int stop = std::min(count, start + s.columns - column);
#pragma omp simd
      for (int i = start; i < stop; ++i) {
        y.template set<kSlopes>(i, row, row_shift[i], s.rows);
        x.template set<kSlopes>(i, column + i - start, column_shift[i], s.columns);
        offset[i] = y.base[i] * s.columns + x.base[i];
      }
      start = stop;
    }
  }
};

template <typename T>
VECTORISED void warp_tile(const T* images, const T* field, T* out, Shape s, int64_t first) {
  const Tile<T, false> t(field, s, first);
  for (int64_t c = 0; c < s.channels; ++c) {
    const T *nw = images + c * s.plane(), *ne = nw + t.right, *sw = nw + t.down, *se = sw + t.right;
    T* target = out + c * s.plane() + first;
#pragma omp simd
    for (int i = 0; i < t.count; ++i) {
      const int at = t.offset[i];
      target[i] = t.y.low[i] * (t.x.low[i] * nw[at] + t.x.high[i] * ne[at]) +
                  t.y.high[i] * (t.x.low[i] * sw[at] + t.x.high[i] * se[at]);
    }
  }
}

template <typename T>
VECTORISED void field_gradient_tile(const T* grad, const T* images, const T* field, T* out, Shape s,
                                    int64_t first) {
  const Tile<T, true> t(field, s, first);
  T *by_row = out + first, *by_column = by_row + s.plane();
  std::fill_n(by_row, t.count, T(0));
  std::fill_n(by_column, t.count, T(0));
  for (int64_t c = 0; c < s.channels; ++c) {
    const T *nw = images + c * s.plane(), *ne = nw + t.right, *sw = nw + t.down, *se = sw + t.right;
    const T* g = grad + c * s.plane() + first;
#pragma omp simd
    for (int i = 0; i < t.count; ++i) {
      const int at = t.offset[i];
      const T a = nw[at], b = ne[at], d = sw[at], e = se[at];
      by_row[i] += g[i] * (t.y.low_slope[i] * (t.x.low[i] * a + t.x.high[i] * b) +
                           t.y.high_slope[i] * (t.x.low[i] * d + t.x.high[i] * e));
      by_column[i] += g[i] * (t.y.low[i] * (t.x.low_slope[i] * a + t.x.high_slope[i] * b) +
                              t.y.high[i] * (t.x.low_slope[i] * d + t.x.high_slope[i] * e));
    }
  }
}

// One thread owns whole planes, so the scatter needs no atomics and its order is fixed.
template <typename T>
VECTORISED void image_gradient_planes(const T* grad, const T* field, T* out, Shape s, int64_t planes) {
  std::fill_n(out, planes * s.plane(), T(0));
  for (int64_t first = 0; first < s.plane(); first += kTile) {
    const Tile<T, false> t(field, s, first);
    for (int64_t c = 0; c < planes; ++c) {
      T *nw = out + c * s.plane(), *ne = nw + t.right, *sw = nw + t.down, *se = sw + t.right;
      const T* g = grad + c * s.plane() + first;
      for (int i = 0; i < t.count; ++i) {
        const int at = t.offset[i];
        const T upper = g[i] * t.y.low[i], lower = g[i] * t.y.high[i];
        const T left = t.x.low[i], right = t.x.high[i];
        nw[at] += upper * left;
        sw[at] += lower * left;
        ne[at] += upper * right;
        se[at] += lower * right;
      }
    }
  }
}
