// Measures of boolean rows. On zeros and ones, the inner product counts the columns that are true
// in both rows, and the sums of squares those that are true in each.
//
// bits.h relies on this: with the count in both fixed, no value falls as either row gains true
// columns; with the number that differ fixed, none rises with the count in both; and with both
// fixed, a value is least where one row has all that differ. Each is within five roundings of its
// exact value. Yule's is exempt.
#pragma once

#include "distances/measures.h"

namespace knncore {
namespace {

struct Agreement {
  Vec both, only_u, only_v, differing;
  double n, alpha, beta;
};

template <class Formula>
struct Boolean : InnerProduct {
  static constexpr const char* name = Formula::name;
  static constexpr bool uses_squares = true;
  static Vec finish(Totals t, const Params& params) {
    const Vec only_u = t.uu - t.sum, only_v = t.vv - t.sum;
    const auto [n, alpha, beta] = params.constants;
    return Formula::of({t.sum, only_u, only_v, only_u + only_v, n, alpha, beta});
  }
};

KNNCORE_INLINE Vec share(Vec part, Vec whole) { return part / max(whole, splat(1)); }

// Also serves Hamming distance, which sets n to 1 to get a count.
struct Matching {
  static constexpr const char* name = "matching";
  static Vec of(Agreement x) { return x.differing / x.n; }
};

struct Jaccard {
  static constexpr const char* name = "jaccard";
  static Vec of(Agreement x) { return share(x.differing, x.both + x.differing); }
};

struct Dice {
  static constexpr const char* name = "dice";
  static Vec of(Agreement x) { return share(x.differing, 2 * x.both + x.differing); }
};

// Rows that share nothing are at 1 whatever the weights, unless both are empty.
struct Tversky {
  static constexpr const char* name = "tversky";
  static Vec of(Agreement x) {
    const Vec weighed = x.alpha * x.only_u + x.beta * x.only_v;
    return x.both > 0 ? share(weighed, x.both + weighed) : one_if(x.differing > 0);
  }
};

struct RogersTanimoto {
  static constexpr const char* name = "rogerstanimoto";
  static Vec of(Agreement x) { return 2 * x.differing / (x.n + x.differing); }
};

struct RussellRao {
  static constexpr const char* name = "russellrao";
  static Vec of(Agreement x) { return (x.n - x.both) / x.n; }
};

struct SokalSneath {
  static constexpr const char* name = "sokalsneath";
  static Vec of(Agreement x) { return share(2 * x.differing, x.both + 2 * x.differing); }
};

// It is 0 whenever one row contains the other, so the tests of bits.h rule nothing out.
struct Yule {
  static constexpr const char* name = "yule";
  static Vec of(Agreement x) {
    const Vec crossed = x.only_u * x.only_v;
    return share(2 * crossed, x.both * (x.n - x.both - x.differing) + crossed);
  }
};

using BooleanMeasures =
    List<Boolean<Matching>, Boolean<Jaccard>, Boolean<Dice>, Boolean<RogersTanimoto>,
         Boolean<RussellRao>, Boolean<SokalSneath>, Boolean<Tversky>, Boolean<Yule>>;

}  // namespace
}  // namespace knncore
