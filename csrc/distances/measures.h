// The definition of each measure of numeric rows that sums over columns. measure.h has the rules.
#pragma once

#include "distances/elementary.h"
#include "distances/measure.h"

namespace knncore {
namespace {

// ---- Norms of the difference ----

// The lanes wait in memory, since Windows's fmod is many times slower beside a wide vector.
KNNCORE_NOINLINE Vec remainders(Vec x, Vec divisors) {
  volatile double lanes[kLanes], by[kLanes];
  for (int i = 0; i < kLanes; ++i) lanes[i] = x[i], by[i] = divisors[i];
#if defined(_WIN32) && defined(__AVX__)
  __builtin_ia32_vzeroupper();
#endif
  for (int i = 0; i < kLanes; ++i) lanes[i] = __builtin_fmod(lanes[i], by[i]);
  for (int i = 0; i < kLanes; ++i) x[i] = lanes[i];
  return x;
}

// |u - v|, the shorter way round the period. Only the subtraction rounds: the remainder is exact,
// and so is period - difference whenever it is the smaller.
template <bool Periodic>
KNNCORE_INLINE Vec difference_of(Vec u, Vec v, Column column) {
  Vec difference = abs(u - v);
  if constexpr (!Periodic) return difference;
  if (__builtin_expect(not_above(column.span, difference) != 0, 0))
    difference = remainders(difference, column.span);
  return min(difference, column.span - difference);
}

template <class Pair, class Difference>
double length_on_a_safe_scale(const Pair& pair, Difference difference) {
  const double peak =
      pair.largest([=](Vec u, Vec v, Column c) { return abs(difference(u, v, c)); });
  if (peak == 0) return 0;
  const double scale = unit_scale(peak);
  const double sum = pair.sum([=](Vec u, Vec v, Column c) {
    return (difference(u, v, c) * scale) * (difference(u, v, c) * scale);
  });
  return __builtin_sqrt(sum) / scale;
}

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
  static constexpr bool uses_weights = true, uses_spans = Periodic;
  static Vec term(Vec u, Vec v, Column column, const Params&) {
    return zero_unless(column.weight > 0, difference_of<Periodic>(u, v, column));
  }
};

struct SquaredEuclidean : Sum {
  static constexpr const char* name = "sqeuclidean";
  // Subtracting first keeps close points apart, however far they lie from the origin.
  static Vec term(Vec u, Vec v, Column, const Params&) { return (u - v) * (u - v); }
};

struct PeriodicSquaredEuclidean : Sum {
  static constexpr const char* name = "periodic_sqeuclidean";
  static constexpr bool uses_spans = true;
  static Vec term(Vec u, Vec v, Column column, const Params&) {
    const Vec difference = difference_of<true>(u, v, column);
    return difference * difference;
  }
};

struct Euclidean : SquaredEuclidean {
  static constexpr const char* name = "euclidean";
  static constexpr bool has_rescue = true;
  static Vec finish(Totals t, const Params&) { return nan_unless_safe(t.sum, sqrt(t.sum)); }

  template <class Pair>
  static double rescue(const Pair& pair, const Params&) {
    return length_on_a_safe_scale(pair, [](Vec u, Vec v, Column) { return u - v; });
  }
};

// A weight is one over the standard deviation.
struct StandardisedEuclidean : Euclidean {
  static constexpr const char* name = "seuclidean";
  static constexpr bool uses_weights = true;
  static Vec term(Vec u, Vec v, Column c, const Params&) {
    return ((u - v) * c.weight) * ((u - v) * c.weight);
  }

  template <class Pair>
  static double rescue(const Pair& pair, const Params&) {
    return length_on_a_safe_scale(pair, [](Vec u, Vec v, Column c) { return (u - v) * c.weight; });
  }
};

template <bool Periodic>
struct Minkowski : Sum {
  static constexpr const char* name = Periodic ? "periodic_minkowski" : "minkowski";
  static constexpr bool uses_weights = true, uses_spans = Periodic;
  static constexpr bool has_rescue = true;

  static KNNCORE_NOINLINE Vec any_power(Vec x, double p) {
    return p == 0.5 ? sqrt(x) : power_of(x, p);
  }
  static KNNCORE_INLINE Vec power(Vec x, double p) {
    if (p == 2) return x * x;
    if (p == 3) return x * x * x;
    if (p == 1) return x;
    if (p == 4) return (x * x) * (x * x);
    return any_power(x, p);
  }
  static Vec root(Vec sum, double p) {
    if (p == 3 || p == 4) return each_lane(sum, [=](double x) { return __builtin_pow(x, 1 / p); });
    return power(sum, 1 / p);
  }

  static KNNCORE_INLINE Vec term(Vec u, Vec v, Column column, const Params& params) {
    return column.weight *
           power(MaskedChebyshev<Periodic>::term(u, v, column, params), params.constants[0]);
  }
  static Vec finish(Totals t, const Params& params) {
    // A root for tiny p would magnify the sum's rounding, and `power_of` has no subnormal results.
    const double p = params.constants[0];
    const Vec distance = p < 1e-3 ? Vec{} : root(t.sum, p);
    return nan_unless_safe(t.sum, distance > 0 ? distance : splat(kNaN));
  }

  // Dividing by the peak itself makes the largest power exactly 1, however large p is.
  template <class Pair>
  static double rescue(const Pair& pair, const Params& params) {
    const double p = params.constants[0];
    const auto difference = [&](Vec u, Vec v, Column c) {
      return MaskedChebyshev<Periodic>::term(u, v, c, params);
    };
    const double peak = pair.largest(difference);
    if (peak == 0) return 0;
    const double sum = pair.sum(
        [&](Vec u, Vec v, Column c) { return c.weight * power(difference(u, v, c) / peak, p); });
    return root(splat(sum), p)[0] * peak;
  }
};

// ---- Directions and shapes ----

struct InnerProduct : Sum {
  static constexpr const char* name = "inner_product";
  static Vec term(Vec u, Vec v, Column, const Params&) { return u * v; }
};

struct Cosine : InnerProduct {
  static constexpr const char* name = "cosine";
  static constexpr bool uses_squares = true;
  static constexpr bool has_rescue = true;

  // The root of a rounded square is the number itself, so identical rows are at exactly 0.
  static Vec finish(Totals t, const Params&) {
    const Vec distance = min(max(1 - t.sum / sqrt(t.uu * t.vv), Vec{}), splat(2));
    return nan_unless_safe(min(t.uu, t.vv), nan_unless_safe(t.uu * t.vv, distance));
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
    return finish({splat(uv), Vec{}, splat(uu), splat(vv)}, params)[0];
  }
};

struct Angular : Cosine {
  static constexpr const char* name = "angular";
  static double of_cosine(double distance) { return __builtin_acos(1 - distance) / kPi; }
  static Vec finish(Totals t, const Params& params) {
    return each_lane(Cosine::finish(t, params), of_cosine);
  }

  template <class Pair>
  static double rescue(const Pair& pair, const Params& params) {
    return of_cosine(Cosine::rescue(pair, params));
  }
};

struct Correlation : Cosine {
  static constexpr const char* name = "correlation";
  static constexpr Preparation preparation = Preparation::CENTRE;
};

struct NormalizedSquaredEuclidean : SquaredEuclidean {
  static constexpr const char* name = "normalized_sqeuclidean";
  static constexpr Preparation preparation = Preparation::CENTRE;
  static constexpr bool uses_squares = true;
  static constexpr bool has_rescue = true;
  static Vec finish(Totals t, const Params&) {
    return nan_unless_safe(t.uu + t.vv, min(0.5 * t.sum / (t.uu + t.vv), splat(1)));
  }

  template <class Pair>
  static double rescue(const Pair& pair, const Params& params) {
    const double peak = pair.largest([](Vec u, Vec v, Column) { return max(abs(u), abs(v)); });
    if (peak == 0) return 0;
    const auto squares = [&, scale = unit_scale(peak)](double of_u, double of_v) {
      return splat(pair.sum([=](Vec u, Vec v, Column) {
        const Vec x = (u * of_u - v * of_v) * scale;
        return x * x;
      }));
    };
    return finish({squares(1, 1), Vec{}, squares(1, 0), squares(0, 1)}, params)[0];
  }
};

// ---- Amounts and distributions ----

struct BrayCurtis : Manhattan {
  static constexpr const char* name = "braycurtis";
  static constexpr bool has_second = true;
  static Vec second(Vec u, Vec v, Column, const Params&) { return abs(u + v); }
  static Vec finish(Totals t, const Params&) { return zero_unless(t.sum > 0, t.sum / t.second); }
};

struct Ruzicka : BrayCurtis {
  static constexpr const char* name = "ruzicka";
  static Vec second(Vec u, Vec v, Column, const Params&) { return max(u, v); }
};

struct Canberra : Sum {
  static constexpr const char* name = "canberra";
  static Vec term(Vec u, Vec v, Column, const Params&) {
    return zero_unless(u != v, abs(u - v) / (abs(u) + abs(v)));
  }
};

struct ChiSquared : Sum {
  static constexpr const char* name = "chi2";
  // Dividing first keeps the square in range.
  static Vec term(Vec u, Vec v, Column, const Params&) {
    return zero_unless(u != v, (u - v) * ((u - v) / (u + v)));
  }
};

// A row of zeros is not a distribution, so it is put at the largest possible distance from any.
KNNCORE_INLINE Vec up_to(double farthest, Vec distance, Totals t) {
  return ((t.uu == 0) ^ (t.vv == 0)) ? splat(farthest) : min(distance, splat(farthest));
}

struct Hellinger : SquaredEuclidean {
  static constexpr const char* name = "hellinger";
  static constexpr Preparation preparation = Preparation::ROOTS_OF_SHARES;
  static constexpr bool uses_squares = true;
  static Vec finish(Totals t, const Params&) { return up_to(1, sqrt(0.5 * t.sum), t); }
};

struct JensenShannon : Sum {
  static constexpr const char* name = "jensenshannon";
  static constexpr Preparation preparation = Preparation::SHARES;
  static constexpr bool uses_squares = true;

  // m - p and m - q cancel in exact arithmetic. Here they cancel the rounding of m as well, which
  // would otherwise put proportional rows 1e-8 apart.
  static KNNCORE_NOINLINE Vec divergence(Vec p, Vec q) {
    const Vec m = 0.5 * (p + q), floor = splat(0x1p-1000);
    const auto from = [&](Vec x) {
      const Logarithm log = log_of_ratio(max(x, floor), max(m, floor));
      return x * (log.twos * kLn2 + log.rest) + (m - x);
    };
    return from(p) + from(q);
  }
  static Vec term(Vec p, Vec q, Column, const Params&) { return divergence(p, q); }
  static Vec finish(Totals t, const Params&) {
    return up_to(__builtin_sqrt(kLn2), sqrt(0.5 * max(t.sum, Vec{})), t);
  }
};

// ---- Equality ----

struct Hamming : Sum {
  static constexpr const char* name = "hamming";
  static Vec term(Vec u, Vec v, Column, const Params&) { return one_if(u != v); }
  static Vec finish(Totals t, const Params& params) {
    const double divisor = params.constants[0];
    return t.sum / divisor;
  }
};

struct Binary : Sum {
  static constexpr const char* name = "binary";
  static Vec term(Vec u, Vec v, Column, const Params&) { return one_if(u != v); }
  static Vec combine(Vec a, Vec b) { return max(a, b); }
};

// ---- Rows with missing values, which are NaN ----

struct NanEuclidean : Sum {
  static constexpr const char* name = "nan_euclidean";
  static constexpr bool has_second = true;
  static constexpr bool has_rescue = true;
  static Vec difference(Vec u, Vec v, Column) { return zero_unless(u - v == u - v, u - v); }
  // Of NaN and 0, `max` gives the second.
  static Vec term(Vec u, Vec v, Column, const Params&) { return max(square(u - v), Vec{}); }
  static Vec second(Vec u, Vec v, Column, const Params&) { return one_if(u - v != u - v); }
  static Vec finish(Totals t, const Params& params) {
    const double width = params.constants[0];
    return nan_unless_safe(t.sum, sqrt(width / (width - t.second) * t.sum));
  }

  template <class Pair>
  static double rescue(const Pair& pair, const Params& params) {
    const double width = params.constants[0];
    const double shared =
        width - pair.sum([&](Vec u, Vec v, Column c) { return second(u, v, c, params); });
    if (shared > 0)
      return length_on_a_safe_scale(pair, difference) * __builtin_sqrt(width / shared);
    const double empty = pair.sum([](Vec u, Vec v, Column) { return one_if((u != u) & (v != v)); });
    return empty == width ? 0 : kInfinity;
  }
};

// A span is a column's range: infinite if that is 0, and negative for a column of categories.
struct Gower : Sum {
  static constexpr const char* name = "gower";
  static constexpr bool uses_weights = true, uses_spans = true;
  static constexpr bool has_second = true;
  static constexpr bool has_rescue = true;
  static Vec term(Vec u, Vec v, Column c, const Params&) {
    const Vec difference = abs(u - v);
    if (not_above(c.span, Vec{}) == (1u << kLanes) - 1)
      return zero_unless(difference > 0, c.weight);
    return zero_unless(difference > 0, c.span < 0 ? c.weight : c.weight * (difference / c.span));
  }
  static Vec second(Vec u, Vec v, Column c, const Params&) {
    return zero_unless(u - v == u - v, c.weight);
  }
  static Vec finish(Totals t, const Params&) { return t.sum / t.second; }

  // Reached when the rows have no column in common.
  template <class Pair>
  static double rescue(const Pair& pair, const Params&) {
    return pair.largest(
        [](Vec u, Vec v, Column c) { return one_if(((u == u) | (v == v)) & (c.weight > 0)); });
  }
};

// These serve sparse rows as well as dense ones.
using ZeroSkippingMeasures =
    List<Euclidean, SquaredEuclidean, StandardisedEuclidean, Manhattan, Chebyshev, Minkowski<false>,
         MaskedChebyshev<false>, InnerProduct, Cosine, Angular, BrayCurtis, Ruzicka, Canberra,
         ChiSquared, Hellinger, JensenShannon, Hamming, Binary>;
using DenseMeasures = List<Minkowski<true>, MaskedChebyshev<true>, PeriodicSquaredEuclidean,
                           Correlation, NormalizedSquaredEuclidean, NanEuclidean, Gower>;

}  // namespace
}  // namespace knncore
