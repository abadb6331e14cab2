// Attention within windows of at most 32 tokens, with heads of 16 channels. One head's work fits in L1.
// `qkv` is (windows, 1, tokens, 3 * width), `bias` (heads, 1, tokens, tokens), `zones` (windows, 1, 1,
// tokens).
#pragma once
#include <algorithm>
#include <cmath>

#include "arrays.h"
#include "simd.h"

constexpr int kHead = 16, kMaxTokens = 32, kWindowsInPart = 32;

// For values up to 0. Those that would lead to slow subnormal numbers give 0.
template <typename T>
INLINE Vector<T> exponential(Vector<T> x) {
  if constexpr (sizeof(T) == 8) {
    return build<Vector<T>>([&](int i) { return std::exp(x[i]); });
  } else {
    const Vector<T> twos = round_down<T>(clamp(x, -64, 0) * 1.44269504f + 0.5f), r = x - twos * 0.693147181f;
    Vector<T> series = r * (1.f / 720) + 1.f / 120;
    for (float term : {1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f}) series = series * r + term;
    const auto power = Vector<T>((__builtin_convertvector(twos, Indices<T>) + 127) << 23);
    return only(~(x < -50), series * power);
  }
}

template <typename T, int kColumns>
struct alignas(kVectorBytes) Matrix {
  T rows[kMaxTokens][kColumns] = {};
};

// out = a b or, if kTransposed, aᵀ b. Rows are made a few at a time, in registers; spare ones are zero.
template <bool kTransposed, typename T, int kA, int kColumns>
INLINE void multiply(const Matrix<T, kA>& a, const Matrix<T, kColumns>& b, int rows, int inner,
                     Matrix<T, kColumns>& out) {
  constexpr int kVectors = kColumns / kLanes<T>, kRows = std::max(1, 8 / kVectors);
  for (int first = 0; first < rows; first += kRows) {
    Vector<T> sums[kRows][kVectors] = {};
    for (int k = 0; k < inner; ++k)
      for (int i = 0; i < kRows; ++i)
        for (int v = 0; v < kVectors; ++v)
          sums[i][v] +=
              (kTransposed ? a.rows[k][first + i] : a.rows[first + i][k]) * load(b.rows[k] + v * kLanes<T>);
    for (int i = 0; i < kRows; ++i)
      for (int v = 0; v < kVectors; ++v) store(out.rows[first + i] + v * kLanes<T>, sums[i][v]);
  }
}

template <typename S, typename T = Real<S>>
struct Head {
  static constexpr int n = kLanes<T>;
  static constexpr T kScale = 0.25;  // One over the root of kHead.
  Matrix<T, kHead> q, k, v, result;
  Matrix<T, kMaxTokens> weights, turned;
  const int tokens;

  explicit Head(int tokens) : tokens(tokens) {}

  INLINE void read(const View<const S>& from, int64_t window, int64_t channel, T scale,
                   Matrix<T, kHead>& to) {
    for (int i = 0; i < tokens; ++i)
      for (int c = 0; c < kHead; c += n)
        store(to.rows[i] + c, load(from.at(window, 0, i) + channel + c) * scale);
  }
  INLINE void write(const View<S>& to, int64_t window, int64_t channel, T scale) {
    for (int i = 0; i < tokens; ++i)
      for (int c = 0; c < kHead; c += n)
        store(to.at(window, 0, i) + channel + c, load(result.rows[i] + c) * scale);
  }
  // out = a bᵀ
  INLINE void dots(const Matrix<T, kHead>& a, const Matrix<T, kHead>& b, Matrix<T, kMaxTokens>& out) {
    for (int j = 0; j < tokens; ++j)
      for (int c = 0; c < kHead; ++c) turned.rows[c][j] = b.rows[j][c];
    multiply<false>(a, turned, tokens, kHead, out);
  }

  void attend(const View<const S> qkv, const Matrix<T, kMaxTokens>& bias, const int32_t* zones,
              int64_t window, int head) {
    const int64_t width = qkv.columns / 3;
    read(qkv, window, head * kHead, kScale, q), read(qkv, window, width + head * kHead, 1, k);
    read(qkv, window, 2 * width + head * kHead, 1, v);
    dots(q, k, weights);
    if (std::any_of(zones, zones + tokens, [&](int32_t zone) { return zone != zones[0]; }))
      for (int i = 0; i < tokens; ++i)
        for (int j = 0; j < tokens; ++j) weights.rows[i][j] -= zones[i] == zones[j] ? 0 : 100;
    // Three loops, so that no row waits on its own long chain of reductions.
    T figures[kMaxTokens];
    const auto each_vector = STEP(auto combine, auto change) {
      for (int i = 0; i < tokens; ++i) {
        Vector<T> all;
        for (int j = 0; j < kMaxTokens; j += n) {
          const Vector<T> changed = change(load(weights.rows[i] + j), i, j);
          store(weights.rows[i] + j, changed);
          all = j ? combine(all, changed) : changed;
        }
        figures[i] = reduce(all, combine);
      }
    };
    each_vector(greater, STEP(Vector<T> score, int i, int j) { return score + load(bias.rows[i] + j); });
    each_vector(add, STEP(Vector<T> score, int i, int) { return exponential<T>(score - figures[i]); });
    for (int i = 0; i < tokens; ++i)
      for (int j = 0; j < kMaxTokens; j += n)
        store(weights.rows[i] + j, load(weights.rows[i] + j) * (1 / figures[i]));
  }
};

// Calls step(head's work, window, head, part) once the head's attention weights are ready.
template <typename S, typename T, typename Step>
void over_heads(View<const S> qkv, View<const T> bias, View<const int32_t> zones, int threads, Step step) {
  parallel_for(ceil_div(qkv.batch, kWindowsInPart) * bias.batch, threads, [=](int64_t i) {
    const int64_t part = i / bias.batch, head = i % bias.batch, first = part * kWindowsInPart;
    Head<S> work(qkv.rows);
    Matrix<T, kMaxTokens> padded;
    for (int r = 0; r < qkv.rows; ++r)
      for (int c = 0; c < kMaxTokens; ++c)
        padded.rows[r][c] = c < qkv.rows ? *bias.at(head, 0, r, c) : -INFINITY;
    for (int64_t window = first; window < std::min(first + kWindowsInPart, qkv.batch); ++window) {
      work.attend(qkv, padded, zones.at(window, 0), window, head);
      step(work, window, head, part);
    }
  });
}

template <typename S, typename T>
void attention(View<const S> qkv, View<const T> bias, View<const int32_t> zones, View<S> out, int threads) {
  over_heads(qkv, bias, zones, threads, [=](Head<S>& h, int64_t window, int head, int64_t) {
    multiply<false>(h.weights, h.v, h.tokens, h.tokens, h.result);
    h.write(out, window, head * kHead, 1);
  });
}

// `by_bias` is (parts, heads, 32, 32) and zeroed. The caller sums it over the parts.
template <typename S, typename T>
void attention_gradients(View<const S> grad, View<const S> qkv, View<const T> bias, View<const int32_t> zones,
                         View<S> by_qkv, View<T> by_bias, int threads) {
  over_heads(qkv, bias, zones, threads, [=](Head<S>& h, int64_t window, int head, int64_t part) {
    constexpr int n = kLanes<T>;
    const int tokens = h.tokens, width = grad.columns;
    Matrix<T, kHead> g;
    Matrix<T, kMaxTokens> by_score;
    h.read(grad, window, head * kHead, 1, g);
    multiply<true>(h.weights, g, tokens, tokens, h.result);
    h.write(by_qkv, window, 2 * width + head * kHead, 1);
    h.dots(g, h.v, by_score);
    for (int i = 0; i < tokens; ++i) {
      T *row = by_score.rows[i], *total = by_bias.at(part, head, i);
      Vector<T> products{};
      for (int j = 0; j < kMaxTokens; j += n) products += load(row + j) * load(h.weights.rows[i] + j);
      const T mean = reduce(products, add);
      for (int j = 0; j < kMaxTokens; j += n) {
        const Vector<T> slope = load(h.weights.rows[i] + j) * (load(row + j) - mean);
        store(row + j, slope), store(total + j, load(total + j) + slope);
      }
    }
    multiply<false>(by_score, h.k, tokens, tokens, h.result);
    h.write(by_qkv, window, head * kHead, h.kScale);
    multiply<true>(by_score, h.q, tokens, tokens, h.result);
    h.write(by_qkv, window, width + head * kHead, 1);
  });
}
