// A vector of doubles as wide as the instruction set's, and the few operations on it that vector
// types lack. setup.py defines KNNCORE_VECTOR_BYTES, KNNCORE_NAMED for the names of tables, and
// KNNCORE_ARCHITECTURE as the compiler's macro for the CPUs that have the set.
//
// Everything in the per-set headers has internal linkage and calls nothing inline from the standard
// library. Otherwise the linker could hand an AVX-512 copy of a function to an older CPU.
#pragma once

#include <stdint.h>
#include <string.h>

#include <type_traits>
#include <utility>

#if KNNCORE_VECTOR_BYTES > 16
#include <immintrin.h>
#elif defined(KNNCORE_NEON)
#include <arm_neon.h>
#endif

#include "kernels.h"

#define KNNCORE_INLINE inline __attribute__((always_inline))
#define KNNCORE_NOINLINE inline __attribute__((noinline))
#define KNNCORE_UNROLL _Pragma("GCC unroll 16")
#if KNNCORE_VECTOR_BYTES == 64
#define KNNCORE_MM(operation) _mm512_##operation
#else
#define KNNCORE_MM(operation) _mm256_##operation
#endif

namespace knncore {
namespace {

constexpr int kLanes = KNNCORE_VECTOR_BYTES / 8;
typedef double Vec __attribute__((vector_size(KNNCORE_VECTOR_BYTES)));
using Mask = decltype(Vec{} < Vec{});

// A vector of the same size with lanes of another type.
template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(KNNCORE_VECTOR_BYTES)));
};
template <class T>
using Lanes = typename VectorOf<T>::type;
using Words = Lanes<uint64_t>;

constexpr double kInfinity = __builtin_inf();
constexpr double kPi = 3.141592653589793;

template <class T>
KNNCORE_INLINE T read(const void* from) {
  T value;
  memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
KNNCORE_INLINE void write(void* to, T value) {
  memcpy(to, &value, sizeof value);
}

template <class T>
KNNCORE_INLINE constexpr T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
KNNCORE_INLINE constexpr T max(T a, T b) {
  return a > b ? a : b;
}

template <class T>
KNNCORE_INLINE T square(T x) {
  return x * x;
}

constexpr int64_t round_up(int64_t n, int64_t unit) { return (n + unit - 1) / unit * unit; }

KNNCORE_INLINE Vec splat(double x) { return x - Vec{}; }
KNNCORE_INLINE Vec abs(Vec x) { return Vec(Mask(x) & INT64_MAX); }
KNNCORE_INLINE Vec load(const double* from) { return read<Vec>(from); }

// `not_above` has a bit for each lane where a > b is false, NaN included. `store_bytes` takes whole
// numbers that fit in a signed byte.
#if KNNCORE_VECTOR_BYTES == 64
KNNCORE_INLINE Vec load(const float* from) { return _mm512_cvtps_pd(read<__m256>(from)); }
KNNCORE_INLINE Vec load(const uint8_t* from) {
  return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read<int64_t>(from))));
}
KNNCORE_INLINE Vec load(const int8_t* from) {
  return _mm512_cvtepi32_pd(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read<int64_t>(from))));
}
KNNCORE_INLINE Vec load(const Float16* from) {
  return _mm512_cvtps_pd(_mm256_cvtph_ps(read<__m128i>(from)));
}
KNNCORE_INLINE Vec load(const BFloat16* from) {
  return _mm512_cvtps_pd(__m256(_mm256_slli_epi32(_mm256_cvtepu16_epi32(read<__m128i>(from)), 16)));
}
KNNCORE_INLINE Vec min(Vec a, Vec b) { return _mm512_min_pd(a, b); }
KNNCORE_INLINE Vec max(Vec a, Vec b) { return _mm512_max_pd(a, b); }
KNNCORE_INLINE Vec sqrt(Vec x) { return _mm512_sqrt_pd(x); }
KNNCORE_INLINE unsigned not_above(Vec a, Vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_NGT_UQ); }
KNNCORE_INLINE void store_bytes(int8_t* to, Vec x) {
  write(to, _mm_cvtsi128_si64(_mm256_cvtepi32_epi8(_mm512_cvttpd_epi32(x))));
}
#elif KNNCORE_VECTOR_BYTES == 32
KNNCORE_INLINE Vec load(const float* from) { return _mm256_cvtps_pd(read<__m128>(from)); }
KNNCORE_INLINE Vec load(const uint8_t* from) {
  return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(read<int32_t>(from))));
}
KNNCORE_INLINE Vec load(const int8_t* from) {
  return _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(_mm_cvtsi32_si128(read<int32_t>(from))));
}
KNNCORE_INLINE Vec load(const Float16* from) {
  return _mm256_cvtps_pd(_mm_cvtph_ps(_mm_cvtsi64_si128(read<int64_t>(from))));
}
KNNCORE_INLINE Vec load(const BFloat16* from) {
  return _mm256_cvtps_pd(
      __m128(_mm_unpacklo_epi16(__m128i{}, _mm_cvtsi64_si128(read<int64_t>(from)))));
}
KNNCORE_INLINE Vec min(Vec a, Vec b) { return _mm256_min_pd(a, b); }
KNNCORE_INLINE Vec max(Vec a, Vec b) { return _mm256_max_pd(a, b); }
KNNCORE_INLINE Vec sqrt(Vec x) { return _mm256_sqrt_pd(x); }
KNNCORE_INLINE unsigned not_above(Vec a, Vec b) {
  return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_NGT_UQ));
}
KNNCORE_INLINE void store_bytes(int8_t* to, Vec x) {
  write(to,
        _mm_cvtsi128_si32(_mm_shuffle_epi8(_mm256_cvttpd_epi32(x), _mm_set1_epi32(0x0c080400))));
}
#elif defined(KNNCORE_NEON)
// NEON's own minimum and maximum treat NaN and zeros otherwise than x86's, so they are not used.
KNNCORE_INLINE Vec load(const float* from) { return vcvt_f64_f32(vld1_f32(from)); }
template <class T>
KNNCORE_INLINE Vec load(const T* from) {
  return Vec{double(from[0]), double(from[1])};
}
KNNCORE_INLINE Vec sqrt(Vec x) { return vsqrtq_f64(x); }
KNNCORE_INLINE unsigned not_above(Vec a, Vec b) {
  return vaddvq_u64(vbicq_u64(uint64x2_t{1, 2}, vcgtq_f64(a, b)));
}
KNNCORE_INLINE void store_bytes(int8_t* to, Vec x) {
  const int8x16_t bytes = vreinterpretq_s8_s64(vcvtq_s64_f64(x));
  to[0] = bytes[0];
  to[1] = bytes[8];
}
#else
template <class T>
KNNCORE_INLINE Vec load(const T* from) {
  return Vec{double(from[0]), double(from[1])};
}
KNNCORE_INLINE Vec sqrt(Vec x) { return Vec{__builtin_sqrt(x[0]), __builtin_sqrt(x[1])}; }
KNNCORE_INLINE unsigned not_above(Vec a, Vec b) {
  return (a[0] > b[0] ? 0 : 1) + (a[1] > b[1] ? 0 : 2);
}
KNNCORE_INLINE void store_bytes(int8_t* to, Vec x) {
  to[0] = int8_t(x[0]);
  to[1] = int8_t(x[1]);
}
#endif

KNNCORE_INLINE bool any_nan(Vec x) { return not_above(x, splat(-__builtin_inf())) != 0; }

KNNCORE_INLINE bool any_bit(Words x) {
#if KNNCORE_VECTOR_BYTES == 64
  return _mm512_test_epi64_mask(__m512i(x), __m512i(x)) != 0;
#elif KNNCORE_VECTOR_BYTES == 32
  return !_mm256_testz_si256(__m256i(x), __m256i(x));
#else
  return (x[0] | x[1]) != 0;
#endif
}

// A bit for each lane of a comparison of 32-bit values.
KNNCORE_INLINE unsigned true_lanes(Lanes<int32_t> x) {
#if KNNCORE_VECTOR_BYTES == 64
  return _mm512_movepi32_mask(__m512i(x));
#elif KNNCORE_VECTOR_BYTES == 32
  return _mm256_movemask_ps(__m256(x));
#else
  x &= Lanes<int32_t>{1, 2, 4, 8};
  return x[0] | x[1] | x[2] | x[3];
#endif
}

// For whole numbers below 2^52.
KNNCORE_INLINE Vec as_doubles(Words x) { return Vec(x | Words(splat(0x1p52))) - 0x1p52; }

template <class Function>
KNNCORE_INLINE Vec each_lane(Vec x, Function function) {
  for (int i = 0; i < kLanes; ++i) x[i] = function(x[i]);
  return x;
}

// Picks lanes from those of a followed by b.
template <size_t... Pick>
KNNCORE_INLINE Vec shuffle(Vec a, Vec b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pick...);
#else
  return __builtin_shuffle(a, b, Mask{Pick...});
#endif
}

// Of the lanes of a followed by b, in runs of `Run`: the even runs, or the odd ones.
template <int Run, int Odd, size_t... Lane>
KNNCORE_INLINE Vec alternate_runs(Vec a, Vec b, std::index_sequence<Lane...>) {
  return shuffle<((Lane / Run * 2 + Odd) * Run + Lane % Run)...>(a, b);
}

// Lane i of the result combines all lanes of v[i], by halves: lane j with lane j + kLanes / 2
// first. `Count` is 1 or kLanes.
template <int Count, int Run = kLanes / 2, class Combine>
KNNCORE_INLINE Vec fold_lanes(const Vec* v, Combine combine) {
  if constexpr (Run == 0) {
    return v[0];
  } else {
    constexpr int kHalf = (Count + 1) / 2;
    constexpr auto lanes = std::make_index_sequence<kLanes>{};
    Vec halved[kHalf];
    KNNCORE_UNROLL
    for (int i = 0; i < kHalf; ++i) {
      const Vec a = v[2 * i], b = v[(2 * i + 1) % Count];
      halved[i] = combine(alternate_runs<Run, 0>(a, b, lanes), alternate_runs<Run, 1>(a, b, lanes));
    }
    return fold_lanes<kHalf, Run / 2>(halved, combine);
  }
}

KNNCORE_INLINE double sum_of(Vec x) {
  return fold_lanes<1>(&x, [](Vec a, Vec b) { return a + b; })[0];
}

KNNCORE_INLINE double max_of(Vec x) {
  return fold_lanes<1>(&x, [](Vec a, Vec b) { return max(a, b); })[0];
}

}  // namespace
}  // namespace knncore
