// Attention within windows of at most 32 tokens, with heads of 16 channels. One head's work fits in L1.
//
// `qkv` is (windows, 1, tokens, 3 * width), `bias` (heads, 1, tokens, tokens) and `zones` (windows, 1, 1,
// tokens). `by_x` is the gradient with respect to x, and `grad` that with respect to the result.
#pragma once
#include <algorithm>
#include <cmath>

#include "arrays.h"
#include "simd.h"

// As in mammo_kernels.spatial.rule.
constexpr int kHeadWidth = 16;
constexpr int kMaxTokens = 32;
constexpr int kZonePenalty = 100;

constexpr int kWindowsInPart = 32;  // A task takes one head through one part.

// exp(x) for values up to 0. Those that would lead to slow subnormal numbers give 0.
template <typename T>
INLINE Vector<T> exponential(Vector<T> x) {
  if constexpr (sizeof(T) == 8) {
    return build<Vector<T>>([&](int i) { return std::exp(x[i]); });
  } else {
    constexpr float kLog2E = 1.44269504f;
    constexpr float kLn2 = 0.693147181f;
    constexpr int kExponentBias = 127;
    constexpr int kMantissaBits = 23;
    constexpr int kNegligible = -50;
    constexpr int kLowest = -64;  // Keeps the power of two a normal float.
    // exp(x) = 2^twos * exp(rest), and the rest is small enough for a Taylor series.
    const Vector<T> twos = round_down<T>(clamp(x, kLowest, 0) * kLog2E + 0.5f);
    const Vector<T> rest = x - twos * kLn2;
    Vector<T> series = rest * (1.f / 720) + 1.f / 120;
    for (float term : {1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f}) series = series * rest + term;
    const Indices<T> exponent = __builtin_convertvector(twos, Indices<T>) + kExponentBias;
    const auto power = Vector<T>(exponent << kMantissaBits);
    return masked(~(x < kNegligible), series * power);  // In this form NaN stays NaN.
  }
}

// A row for each token. Those beyond the window's tokens start as zero.
template <typename T, int kColumns>
struct alignas(kVectorBytes) Matrix {
  T rows[kMaxTokens][kColumns] = {};
};

// out = a b or, if kTransposed, aᵀ b, for `rows` rows of `out` and `inner` rows of `b`. Rows are made a few
// at a time, in registers; spare ones are zero.
template <bool kTransposed, typename T, int kAColumns, int kColumns>
INLINE void multiply(const Matrix<T, kAColumns>& a, const Matrix<T, kColumns>& b, int rows, int inner,
                     Matrix<T, kColumns>& out) {
  constexpr int kSumRegisters = 8;
  constexpr int kVectors = kColumns / kLanes<T>;
  constexpr int kRows = std::max(1, kSumRegisters / kVectors);
  for (int first = 0; first < rows; first += kRows) {
    Vector<T> sums[kRows][kVectors] = {};
    for (int k = 0; k < inner; ++k) {
      for (int i = 0; i < kRows; ++i) {
        const T factor = kTransposed ? a.rows[k][first + i] : a.rows[first + i][k];
        for (int v = 0; v < kVectors; ++v) sums[i][v] += factor * load(b.rows[k] + v * kLanes<T>);
      }
    }
    for (int i = 0; i < kRows; ++i)
      for (int v = 0; v < kVectors; ++v) store(out.rows[first + i] + v * kLanes<T>, sums[i][v]);
  }
}

// Room to work on one head of one window.
template <typename S, typename T = Real<S>>
struct Head {
  static constexpr T kScale = 0.25;  // One over the root of kHeadWidth.
  Matrix<T, kHeadWidth> queries, keys, values, result;
  Matrix<T, kMaxTokens> weights, transposed;
  const int tokens;

  explicit Head(int tokens) : tokens(tokens) {}

  // Fills `to` with `scale` times the window's kHeadWidth channels from `channel` on.
  INLINE void read(const View<const S>& from, int64_t window, int64_t channel, T scale,
                   Matrix<T, kHeadWidth>& to) {
    for (int token = 0; token < tokens; ++token)
      for (int c = 0; c < kHeadWidth; c += kLanes<T>)
        store(to.rows[token] + c, load(from.at(window, 0, token) + channel + c) * scale);
  }

  // Writes `scale` times `result` to the window's kHeadWidth channels from `channel` on.
  INLINE void write_result(const View<S>& to, int64_t window, int64_t channel, T scale) {
    for (int token = 0; token < tokens; ++token)
      for (int c = 0; c < kHeadWidth; c += kLanes<T>)
        store(to.at(window, 0, token) + channel + c, load(result.rows[token] + c) * scale);
  }

  // out = a bᵀ
  INLINE void dots(const Matrix<T, kHeadWidth>& a, const Matrix<T, kHeadWidth>& b,
                   Matrix<T, kMaxTokens>& out) {
    for (int token = 0; token < tokens; ++token)
      for (int c = 0; c < kHeadWidth; ++c) transposed.rows[c][token] = b.rows[token][c];
    multiply<false>(a, transposed, tokens, kHeadWidth, out);
  }

  // Lowers the scores in `weights` between tokens of different zones.
  INLINE void separate_zones(const int32_t* zones) {
    if (std::all_of(zones, zones + tokens, [&](int32_t zone) { return zone == zones[0]; })) return;
    for (int i = 0; i < tokens; ++i)
      for (int j = 0; j < tokens; ++j) weights.rows[i][j] -= zones[i] == zones[j] ? 0 : kZonePenalty;
  }

  // Replaces each vector of `weights` by change(vector, row, column), and folds each row into `folded[row]`.
  template <typename Change, typename Combine>
  INLINE void change_and_fold(Change change, Combine combine, T* folded) {
    for (int i = 0; i < tokens; ++i) {
      Vector<T> so_far;
      for (int j = 0; j < kMaxTokens; j += kLanes<T>) {
        const Vector<T> changed = change(load(weights.rows[i] + j), i, j);
        store(weights.rows[i] + j, changed);
        so_far = j == 0 ? changed : combine(so_far, changed);
      }
      folded[i] = reduce(so_far, combine);
    }
  }

  // Turns each row of `weights` into softmax(row + bias). In three loops, so that no row waits on its own
  // long chain of reductions.
  INLINE void softmax(const Matrix<T, kMaxTokens>& bias) {
    T highest[kMaxTokens], totals[kMaxTokens];
    const auto add_bias = STEP(Vector<T> scores, int i, int j) { return scores + load(bias.rows[i] + j); };
    const auto exponentiate = STEP(Vector<T> scores, int i, int) {
      return exponential<T>(scores - highest[i]);
    };
    change_and_fold(add_bias, greater, highest);
    change_and_fold(exponentiate, add, totals);
    for (int i = 0; i < tokens; ++i)
      for (int j = 0; j < kMaxTokens; j += kLanes<T>)
        store(weights.rows[i] + j, load(weights.rows[i] + j) * (1 / totals[i]));
  }

  // Fills `queries` (scaled), `keys`, `values` and `weights`. `bias` is minus infinity beyond the tokens.
  void attend(const View<const S> qkv, const Matrix<T, kMaxTokens>& bias, const int32_t* zones,
              int64_t window, int head) {
    const int64_t width = qkv.columns / 3;
    const int64_t channel = head * kHeadWidth;
    read(qkv, window, channel, kScale, queries);
    read(qkv, window, width + channel, 1, keys);
    read(qkv, window, 2 * width + channel, 1, values);
    dots(queries, keys, weights);
    separate_zones(zones);
    softmax(bias);
  }
};

// Calls step(Head, window, head's number, part) for each head of each window, once its weights are ready.
template <typename S, typename T, typename Step>
void over_heads(View<const S> qkv, View<const T> bias, View<const int32_t> zones, int threads, Step step) {
  const int64_t windows = qkv.batch;
  const int64_t tokens = qkv.rows;
  const int64_t heads = bias.batch;
  parallel_for(ceil_div(windows, kWindowsInPart) * heads, threads, [=](int64_t task) {
    const int64_t part = task / heads;
    const int64_t head = task % heads;
    const int64_t first = part * kWindowsInPart;
    const int64_t stop = std::min(first + kWindowsInPart, windows);
    Head<S> work(tokens);
    Matrix<T, kMaxTokens> padded_bias;
    for (int i = 0; i < tokens; ++i)
      for (int j = 0; j < kMaxTokens; ++j)
        padded_bias.rows[i][j] = j < tokens ? *bias.at(head, 0, i, j) : -INFINITY;
    for (int64_t window = first; window < stop; ++window) {
      work.attend(qkv, padded_bias, zones.at(window, 0), window, head);
      step(work, window, head, part);
    }
  });
}

// Fills `out`, (windows, 1, tokens, width).
template <typename S, typename T>
void attention(View<const S> qkv, View<const T> bias, View<const int32_t> zones, View<S> out, int threads) {
  over_heads(qkv, bias, zones, threads, [=](Head<S>& work, int64_t window, int head, int64_t) {
    multiply<false>(work.weights, work.values, work.tokens, work.tokens, work.result);
    work.write_result(out, window, head * kHeadWidth, 1);
  });
}

// Turns `gradient`, a row of kMaxTokens, from that by a softmax's `weights` into that by its scores, and
// adds it to `total`.
template <typename T>
INLINE void back_through_softmax(const T* weights, T* gradient, T* total) {
  Vector<T> products{};
  for (int j = 0; j < kMaxTokens; j += kLanes<T>) products += load(gradient + j) * load(weights + j);
  const T mean = reduce(products, add);
  for (int j = 0; j < kMaxTokens; j += kLanes<T>) {
    const Vector<T> by_scores = load(weights + j) * (load(gradient + j) - mean);
    store(gradient + j, by_scores);
    store(total + j, load(total + j) + by_scores);
  }
}

// Fills `by_qkv`, and adds to `by_bias`, which is (parts, heads, 32, 32) zeros. The caller sums the parts.
template <typename S, typename T>
void attention_gradients(View<const S> grad, View<const S> qkv, View<const T> bias, View<const int32_t> zones,
                         View<S> by_qkv, View<T> by_bias, int threads) {
  over_heads(qkv, bias, zones, threads, [=](Head<S>& work, int64_t window, int head, int64_t part) {
    const int tokens = work.tokens;
    const int width = grad.columns;
    const int channel = head * kHeadWidth;
    Matrix<T, kHeadWidth> upstream;
    Matrix<T, kMaxTokens> by_scores;
    work.read(grad, window, channel, 1, upstream);

    // By the values.
    multiply<true>(work.weights, upstream, tokens, tokens, work.result);
    work.write_result(by_qkv, window, 2 * width + channel, 1);

    // By the weights, and from that by the scores, which is also by the bias.
    work.dots(upstream, work.values, by_scores);
    for (int i = 0; i < tokens; ++i)
      back_through_softmax(work.weights.rows[i], by_scores.rows[i], by_bias.at(part, head, i));

    // By the queries, then by the keys. `work.queries` is scaled already.
    multiply<false>(by_scores, work.keys, tokens, tokens, work.result);
    work.write_result(by_qkv, window, channel, work.kScale);
    multiply<true>(by_scores, work.queries, tokens, tokens, work.result);
    work.write_result(by_qkv, window, width + channel, 1);
  });
}
