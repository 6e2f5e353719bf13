// What a measure that sums over columns is made of: a term for each column, a way to combine terms,
// and a finish.
//
// A term of two zeros must be zero, since short tails are padded with zeros and sparse rows skip
// them. Where float64 may have overflowed or underflowed on the way, `finish` gives NaN and
// `rescue` recomputes that pair on a safe scale. Whether it does depends on the pair alone, so
// every caller gets the same bits.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

constexpr int kPartials = 8;
constexpr double kNaN = __builtin_nan("");

// A term that underflowed is below 2^-1022 times its weight, which is at most 2^200: too small to
// matter beside a sum above 2^-600.
KNNCORE_INLINE Vec nan_unless_safe(Vec sum, Vec result) {
  return ((sum > 0x1p-600) & (sum < 0x1p900)) ? result : splat(kNaN);
}

// A power of two that brings `peak` near 1. Multiplying by it loses no bits that matter.
inline double unit_scale(double peak) {
  int exponent;
  __builtin_frexp(peak, &exponent);
  return __builtin_ldexp(1.0, -max(exponent, -1000));
}

KNNCORE_INLINE Vec one_if(Mask condition) { return Vec(condition & Mask(splat(1))); }
KNNCORE_INLINE Vec zero_unless(Mask condition, Vec x) { return Vec(condition & Mask(x)); }

// Eight partial results become one, in the fixed order that line.h describes.
template <class Partial, class Combine>
KNNCORE_INLINE auto fold_partials(Partial partial, Combine combine) {
  const auto halves = [&](int p) __attribute__((always_inline)) {
    return combine(partial(p), partial(p + 4));
  };
  return combine(combine(halves(0), halves(2)), combine(halves(1), halves(3)));
}

constexpr auto kAdd = [](auto a, auto b) { return a + b; };

// The parameters of the columns that a term is being computed for.
struct Column {
  Vec weight;
  Vec span;
};

struct Totals {
  Vec sum;
  Vec second;  // The sum of the second term, if the measure has one.
  Vec uu;      // Each row's sum of squares, if the measure uses them.
  Vec vv;
};

// What is done to each row on its own before pairs are measured.
enum class Preparation { NONE, CENTRE, SHARES, ROOTS_OF_SHARES };

template <Preparation How>
KNNCORE_INLINE double share_of(double value, double total) {
  const double share = value / (total > 0 ? total : 1);
  return How == Preparation::SHARES ? share : __builtin_sqrt(share);
}

struct Sum {
  static constexpr Preparation preparation = Preparation::NONE;
  static constexpr bool uses_weights = false;  // These two say which parts of a Column are set.
  static constexpr bool uses_spans = false;
  static constexpr bool uses_squares = false;
  static constexpr bool has_second = false;
  static constexpr bool has_rescue = false;
  static Vec combine(Vec a, Vec b) { return a + b; }
  static Vec finish(Totals totals, const Params&) { return totals.sum; }
};

// All that a loop over columns needs of a measure. Loops are templates of this and not of the
// measure, so measures that inherit the same term share their compiled loops.
template <auto Term, auto Combine, bool Weights = false, bool Spans = false>
struct Fold {
  static constexpr auto term = Term;
  static constexpr auto combine = Combine;
  static constexpr bool uses_weights = Weights, uses_spans = Spans;
};

template <class M>
using MainFold = Fold<&M::term, &M::combine, M::uses_weights, M::uses_spans>;
template <class M>
using SecondFold = Fold<&M::second, &Sum::combine, M::uses_weights, M::uses_spans>;

template <class... Measure>
struct List {};

}  // namespace
}  // namespace knncore
