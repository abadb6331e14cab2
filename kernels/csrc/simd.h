// Vectors as wide as the instruction set that this module is compiled for, in GCC's and Clang's notation.
#pragma once
#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

#define INLINE inline __attribute__((always_inline))
// A lambda that is always inlined, so that its constant arguments shape the code.
#define STEP(...) [&](__VA_ARGS__) __attribute__((always_inline))

// In every file, S is how values are stored, and T = Real<S> what they are computed in.
using Bfloat16 = uint16_t;
template <typename S>
using Real = std::conditional_t<sizeof(S) == 8, double, float>;
// The integer that is as wide as T.
template <typename T>
using Whole = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
template <typename T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <typename T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <typename T, int N = kLanes<T>>
using Vector = typename VectorOf<T, N>::type;
// An integer for each lane of a Vector<T>. Comparisons give these too: -1 where true, and 0 where false.
template <typename T>
using Indices = Vector<Whole<T>>;

// The vector whose lane i is `lane(i)`.
template <typename V, typename Lane>
INLINE V build(Lane lane) {
  return [&]<int... i>(std::integer_sequence<int, i...>) __attribute__((always_inline)) {
    return V{lane(i)...};
  }(std::make_integer_sequence<int, sizeof(V) / sizeof(V{}[0])>());
}

// 0, 1, 2, ...
template <typename T>
INLINE Indices<T> lane_numbers() {
  return build<Indices<T>>([](int i) { return i; });
}

template <typename T>
INLINE Vector<T> to_real(Indices<T> whole) {
  return __builtin_convertvector(whole, Vector<T>);
}

// A bfloat16 is the upper half of a float.
constexpr int kBfloat16Shift = 16;
constexpr uint32_t kBfloat16Bits = 0xffff0000;

// Rounds to the nearest bfloat16, and ties to the even one. NaN stays NaN.
template <int N>
INLINE Vector<Bfloat16, N> to_bfloat16(Vector<float, N> values) {
  constexpr uint32_t kJustUnderHalf = 0x7fff;
  constexpr uint32_t kQuietNanBit = 0x400000;
  const auto bits = Vector<uint32_t, N>(values);
  const auto is_odd = bits >> kBfloat16Shift & 1;
  const auto nearest_even = bits + kJustUnderHalf + is_odd;
  const auto rounded = values == values ? nearest_even : bits | kQuietNanBit;
  return __builtin_convertvector(rounded >> kBfloat16Shift, Vector<Bfloat16, N>);
}

// Reads `count` values, which need not be aligned. The other lanes are zero.
template <typename S, int N = kLanes<Real<S>>>
INLINE Vector<Real<S>, N> load(const S* from, int count = N) {
  Vector<S, N> stored;
  if (count == N) {
    std::memcpy(&stored, from, sizeof stored);
  } else {
    Vector<S, N> part{};
    std::memcpy(&part, from, count * sizeof(S));
    stored = part;
  }
  if constexpr (std::is_same_v<S, Bfloat16>)
    return Vector<float, N>(__builtin_convertvector(stored, Vector<uint32_t, N>) << kBfloat16Shift);
  else
    return stored;
}

// Writes the first `count` lanes. `to` need not be aligned.
template <typename S, int N = kLanes<Real<S>>>
INLINE void store(S* to, Vector<Real<S>, N> values, int count = N) {
  Vector<S, N> stored;
  if constexpr (std::is_same_v<S, Bfloat16>) {
    stored = to_bfloat16<N>(values);
  } else {
    stored = values;
  }
  if (count == N) {
    // After a memcpy, which may write anywhere, the compiler would load every pointer and stride again.
    typedef S Unaligned __attribute__((vector_size(sizeof stored), aligned(sizeof(S))));
    *reinterpret_cast<Unaligned*>(to) = stored;
    return;
  }
  const Vector<S, N> part = stored;
  std::memcpy(to, &part, count * sizeof(S));
}

// Asks for `from[ahead]` to be cached. It may lie outside the array, so pointer arithmetic is not used.
template <typename S>
INLINE void prefetch(const S* from, int64_t ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + ahead * sizeof(S)));
}

// Lane i of the result is lane `picks[i]`, modulo their number, of `a` and `b` side by side.
template <typename V, typename I>
INLINE V pick(V a, V b, I picks) {
#if defined(__clang__)
  constexpr int n = sizeof(V) / sizeof(a[0]);
  V picked;
  for (int i = 0; i < n; ++i) {
    const int lane = picks[i] & (n - 1);
    picked[i] = picks[i] & n ? b[lane] : a[lane];
  }
  return picked;
#else
  return __builtin_shuffle(a, b, picks);
#endif
}

// Folds all lanes into one number, by combining the two halves again and again.
template <typename V, typename Combine>
INLINE auto reduce(V values, Combine combine) {
  using T = std::decay_t<decltype(values[0])>;
  constexpr int n = sizeof(V) / sizeof(T);
  if constexpr (n == 1) {
    return T(values[0]);
  } else {
    Vector<T, n / 2> halves[2];
    std::memcpy(halves, &values, sizeof values);
    return reduce(combine(halves[0], halves[1]), combine);
  }
}

// Whether a comparison is true in any lane.
template <typename I>
INLINE bool any(I mask) {
#if defined(__AVX2__)
  return _mm256_movemask_epi8(__m256i(mask));
#else
  return reduce(mask, [](auto a, auto b) { return a | b; });
#endif
}

// `values` where `mask` is set, and zero elsewhere.
template <typename V, typename I>
INLINE V masked(I mask, V values) {
  return V(I(values) & mask);
}

// For each offset, the value there and the next. Loading them as pairs is quicker than two gathers.
template <typename S, typename T = Real<S>>
INLINE std::pair<Vector<T>, Vector<T>> load_pairs(const S* from, const Indices<T>& offsets) {
  const auto pair = [&]<typename P>(P both, int lane) __attribute__((always_inline)) {
    std::memcpy(&both, from + offsets[lane], sizeof both);
    return both;
  };
  if constexpr (sizeof(S) == 2) {
    static_assert(std::endian::native == std::endian::little);
    const auto both = build<Vector<uint32_t>>([&](int i) { return pair(uint32_t(), i); });
    return {Vector<T>(both << kBfloat16Shift), Vector<T>(both & kBfloat16Bits)};
  } else if constexpr (sizeof(S) == 4) {
    // A pair of floats travels as one double. Of every four lanes, `a` gets the pairs of the first two and
    // `b` those of the others, so that no value need cross between the 16-byte halves of a vector.
    const auto a = Vector<T>(build<Vector<double>>([&](int i) { return pair(0.0, i / 2 * 4 + i % 2); }));
    const auto b = Vector<T>(build<Vector<double>>([&](int i) { return pair(0.0, i / 2 * 4 + i % 2 + 2); }));
    const auto firsts = build<Indices<T>>([](int i) {
      const int within_source = i / 4 * 4 + i % 2 * 2;
      return i % 4 < 2 ? within_source : within_source + kLanes<T>;
    });
    return {pick(a, b, firsts), pick(a, b, firsts + 1)};
  } else {
    return {build<Vector<T>>([&](int i) { return from[offsets[i]]; }),
            build<Vector<T>>([&](int i) { return from[offsets[i] + 1]; })};
  }
}

constexpr auto add = [](auto a, auto b) { return a + b; };
constexpr auto lesser = [](auto a, auto b) { return a < b ? a : b; };
constexpr auto greater = [](auto a, auto b) { return a > b ? a : b; };

// `values` within [low, high]. NaN becomes `low`.
template <typename V>
INLINE V clamp(V values, int low, int high) {
  using Lane = std::decay_t<decltype(values[0])>;
  const V bottom = V{} + Lane(low);
  const V top = V{} + Lane(high);
#if defined(__AVX2__)
  if constexpr (std::is_same_v<Lane, float>) return _mm256_min_ps(_mm256_max_ps(values, bottom), top);
#endif
  return lesser(greater(values, bottom), top);
}

// The floor of each lane. `values` must fit in an integer.
template <typename T>
INLINE Vector<T> round_down(Vector<T> values) {
#if defined(__AVX2__)
  if constexpr (std::is_same_v<T, float>) return _mm256_floor_ps(values);
#endif
  const Vector<T> cut = to_real<T>(__builtin_convertvector(values, Indices<T>));
  return cut > values ? cut - 1 : cut;
}
