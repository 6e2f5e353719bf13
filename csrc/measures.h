// The definition of each measure: a term for each column, a way to combine terms, and a finish.
//
// A term of two zeros must be zero, since short tails are padded with zeros. Where float64 may have
// overflowed or underflowed on the way, `finish` gives NaN and `rescue` recomputes that pair on a
// safe scale. Whether it does depends on the pair alone, so every caller gets the same bits.
#pragma once

#include "simd.h"

namespace knncore {
namespace {

// A term that underflowed is below 2^-1022 times its weight, which is at most 2^200: too small to
// matter beside a sum above 2^-600.
KNNCORE_INLINE Vec nan_unless_safe(Vec sum, Vec result) {
  return ((sum > 0x1p-600) & (sum < 0x1p900)) ? result : splat(__builtin_nan(""));
}

// A power of two that brings `peak` near 1. Multiplying by it loses no bits that matter.
inline double unit_scale(double peak) {
  int exponent;
  __builtin_frexp(peak, &exponent);
  return __builtin_ldexp(1.0, -max(exponent, -1000));
}

// The parameters of the columns whose values are in hand.
struct Column {
  Vec weight;
  Vec period;
};

// |u - v|, the shorter way round. Only the subtraction rounds: the remainder is exact, and so is
// period - gap whenever it is the smaller.
template <bool Periodic>
KNNCORE_INLINE Vec gap_between(Vec u, Vec v, Column column) {
  Vec gap = abs(u - v);
  if constexpr (!Periodic) return gap;
  if (__builtin_expect(not_above(column.period, gap) != 0, 0))
    for (int i = 0; i < kLanes; ++i) gap[i] = __builtin_fmod(gap[i], column.period[i]);
  return min(gap, column.period - gap);
}

struct Sum {
  static constexpr bool uses_weights = false;  // These two say which parts of a Column are set.
  static constexpr bool uses_periods = false;
  static constexpr bool uses_squares = false;  // Then `finish` gets each row's sum of squares.
  static constexpr bool has_rescue = false;
  static Vec combine(Vec a, Vec b) { return a + b; }
  static Vec finish(Vec sum, Vec, Vec, const Params&) { return sum; }
};

struct Manhattan : Sum {
  static constexpr const char* name = "manhattan";
  static Vec term(Vec u, Vec v, Column, const Params&) { return abs(u - v); }
};

struct Chebyshev : Manhattan {
  static constexpr const char* name = "chebyshev";
  static Vec combine(Vec a, Vec b) { return max(a, b); }
};

// Minkowski with p = inf: a weight only says whether its column counts.
template <bool Periodic>
struct MaskedChebyshev : Chebyshev {
  static constexpr const char* name = Periodic ? "periodic_masked_chebyshev" : "masked_chebyshev";
  static constexpr bool uses_weights = true, uses_periods = Periodic;
  static Vec term(Vec u, Vec v, Column column, const Params&) {
    return column.weight > 0 ? gap_between<Periodic>(u, v, column) : Vec{};
  }
};

struct SquaredEuclidean : Sum {
  static constexpr const char* name = "sqeuclidean";
  // Subtracting first keeps close points apart, however far they lie from the origin.
  static Vec term(Vec u, Vec v, Column, const Params&) { return (u - v) * (u - v); }
};

struct PeriodicSquaredEuclidean : Sum {
  static constexpr const char* name = "periodic_sqeuclidean";
  static constexpr bool uses_periods = true;
  static Vec term(Vec u, Vec v, Column column, const Params&) {
    const Vec gap = gap_between<true>(u, v, column);
    return gap * gap;
  }
};

struct Euclidean : SquaredEuclidean {
  static constexpr const char* name = "euclidean";
  static constexpr bool has_rescue = true;
  static Vec finish(Vec sum, Vec, Vec, const Params&) { return nan_unless_safe(sum, sqrt(sum)); }

  template <class Pair>
  static double rescue(const Pair& pair, const Params&) {
    const double peak = pair.largest([](Vec u, Vec v, Column) { return abs(u - v); });
    if (peak == 0) return 0;
    const double scale = unit_scale(peak);
    const double sum =
        pair.sum([=](Vec u, Vec v, Column) { return ((u - v) * scale) * ((u - v) * scale); });
    return __builtin_sqrt(sum) / scale;
  }
};

template <bool Periodic>
struct Minkowski : Sum {
  static constexpr const char* name = Periodic ? "periodic_minkowski" : "minkowski";
  static constexpr bool uses_weights = true, uses_periods = Periodic;
  static constexpr bool has_rescue = true;

  static Vec power(Vec x, double p) {
    if (p == 1) return x;
    if (p == 2) return x * x;
    if (p == 3) return x * x * x;
    if (p == 4) return (x * x) * (x * x);
    for (int i = 0; i < kLanes; ++i) x[i] = __builtin_pow(x[i], p);
    return x;
  }
  static Vec root(Vec sum, double p) { return p == 2 ? sqrt(sum) : power(sum, 1 / p); }

  static Vec term(Vec u, Vec v, Column column, const Params& params) {
    return column.weight * power(MaskedChebyshev<Periodic>::term(u, v, column, params), params.p);
  }
  static Vec finish(Vec sum, Vec, Vec, const Params& params) {
    return nan_unless_safe(sum, root(sum, params.p));
  }

  // Dividing by the peak itself makes the largest power exactly 1, however large p is.
  template <class Pair>
  static double rescue(const Pair& pair, const Params& params) {
    const auto gap = [&](Vec u, Vec v, Column c) {
      return MaskedChebyshev<Periodic>::term(u, v, c, params);
    };
    const double peak = pair.largest(gap);
    if (peak == 0) return 0;
    const double sum = pair.sum(
        [&](Vec u, Vec v, Column c) { return c.weight * power(gap(u, v, c) / peak, params.p); });
    return root(splat(sum), params.p)[0] * peak;
  }
};

struct InnerProduct : Sum {
  static constexpr const char* name = "inner_product";
  static Vec term(Vec u, Vec v, Column, const Params&) { return u * v; }
};

struct Cosine : InnerProduct {
  static constexpr const char* name = "cosine";
  static constexpr bool uses_squares = true;
  static constexpr bool has_rescue = true;

  // The root of a rounded square is the number itself, so identical rows are at exactly 0.
  static Vec finish(Vec uv, Vec uu, Vec vv, const Params&) {
    const Vec distance = min(max(1 - uv / sqrt(uu * vv), Vec{}), splat(2));
    return nan_unless_safe(min(uu, vv), nan_unless_safe(uu * vv, distance));
  }

  template <class Pair>
  static double rescue(const Pair& pair, const Params& params) {
    const double u_peak = pair.largest([](Vec u, Vec, Column) { return abs(u); });
    const double v_peak = pair.largest([](Vec, Vec v, Column) { return abs(v); });
    if (u_peak == 0 || v_peak == 0) return u_peak != v_peak;
    const double a = unit_scale(u_peak), b = unit_scale(v_peak);
    const double uv = pair.sum([=](Vec u, Vec v, Column) { return (u * a) * (v * b); });
    const double uu = pair.sum([=](Vec u, Vec, Column) { return (u * a) * (u * a); });
    const double vv = pair.sum([=](Vec, Vec v, Column) { return (v * b) * (v * b); });
    return finish(splat(uv), splat(uu), splat(vv), params)[0];
  }
};

// Not a sum over columns: `of` takes two whole rows, of latitude and longitude.
struct Haversine {
  static constexpr const char* name = "haversine";

  template <class T>
  static double of(const double* u, const T* v, const Params& params) {
    const auto square = [](double x) { return x * x; };
    const auto angle_of = [](double haversine) {
      return 2 * __builtin_asin(__builtin_sqrt(min(max(haversine, 0.0), 1.0)));
    };
    const double half = params.to_radians / 2, half_longitude = (u[1] - v[1]) * half;
    const double cosines =
        __builtin_cos(u[0] * params.to_radians) * __builtin_cos(v[0] * params.to_radians);
    const double near = square(__builtin_sin((u[0] - v[0]) * half)) +
                        cosines * square(__builtin_sin(half_longitude));
    if (near <= 0.5) return params.radius * angle_of(near);
    // The arcsine loses half its digits near 1, so far points are measured from the antipode.
    const double far = square(__builtin_sin((u[0] + v[0]) * half)) +
                       cosines * square(__builtin_cos(half_longitude));
    return params.radius * (3.141592653589793 - angle_of(far));
  }
};

template <class... Measure>
struct List {};

using Measures = List<Euclidean, SquaredEuclidean, Manhattan, Chebyshev, InnerProduct, Cosine,
                      Haversine, Minkowski<false>, Minkowski<true>, MaskedChebyshev<false>,
                      MaskedChebyshev<true>, PeriodicSquaredEuclidean>;

}  // namespace
}  // namespace knncore
