// Measures of numeric rows that are not sums over columns: `of` takes two whole rows.
#pragma once

#include "distances/colours.h"
#include "distances/lattice.h"

namespace knncore {
namespace {

// Rows of latitude and longitude.
struct Haversine {
  static constexpr const char* name = "haversine";

  // Whether two places at the same latitude are one place. Remainders decide this exactly, whereas
  // the sine of a rounded pi is not 0.
  static bool coincide(double latitude, double a, double b, double half_turn) {
    a = __builtin_remainder(a, 2 * half_turn), b = __builtin_remainder(b, 2 * half_turn);
    return a == b || (a == -b && __builtin_fabs(a) == half_turn) ||
           __builtin_fabs(latitude) == half_turn / 2;
  }

  template <class T>
  static double of(const double* u, const T* v, int64_t, const Params& params) {
    const double radius = params.constants[0], to_radians = params.constants[1];
    if (u[0] == v[0] && coincide(u[0], u[1], v[1], to_radians == 1 ? kPi : 180)) return 0;
    const auto angle_of = [](double haversine) {
      return 2 * __builtin_asin(__builtin_sqrt(min(max(haversine, 0.0), 1.0)));
    };
    const double half = to_radians / 2, half_longitude = (u[1] - v[1]) * half;
    const double cosines = __builtin_cos(u[0] * to_radians) * __builtin_cos(v[0] * to_radians);
    const double near = square(__builtin_sin((u[0] - v[0]) * half)) +
                        cosines * square(__builtin_sin(half_longitude));
    if (near < 0x1p-1022) {
      // The squares have underflowed. On so small a scale the sphere is flat.
      const double north = (u[0] - v[0]) * 0x1p600, east = (u[1] - v[1]) * 0x1p600;
      if (const double squares = square(north) + square(east); squares < 0x1p400)
        return radius * to_radians * __builtin_sqrt(square(north) + cosines * square(east)) /
               0x1p600;
    }
    if (near <= 0.5) return radius * angle_of(near);
    // The arcsine loses half its digits near 1, so far points are measured from the antipode.
    const double far = square(__builtin_sin((u[0] + v[0]) * half)) +
                       cosines * square(__builtin_cos(half_longitude));
    return radius * (kPi - angle_of(far));
  }
};

// Rows of days, and nanoseconds within the day. Up to 18,000 years apart, the sum is the difference
// of the two integers, rounded once.
struct DateDifference {
  static constexpr const char* name = "date_difference";

  template <class T>
  static double of(const double* u, const T* v, int64_t, const Params& params) {
    const double unit = params.constants[0];
    return __builtin_fabs((u[0] - v[0]) * 86400e9 + (u[1] - v[1])) / unit;
  }
};

// The length of (u - v) L, where L L' is the inverse covariance. The weights hold L, with each row
// padded with zeros to `rank` values, a multiple of 8.
struct Mahalanobis {
  static constexpr const char* name = "mahalanobis";
  static constexpr int kVecs = kPartials / kLanes;

  template <int Groups, class T>
  static KNNCORE_INLINE void add_squares(const double* u, const T* v, int64_t width, double scale,
                                         const double* factor, int64_t rank, Vec* partial) {
    Vec along[Groups * kVecs] = {};
    for (int64_t j = 0; j < width; ++j, factor += rank) {
      const Vec difference = splat(u[j] - v[j]);
      KNNCORE_UNROLL
      for (int i = 0; i < Groups * kVecs; ++i) along[i] += difference * load(factor + i * kLanes);
    }
    KNNCORE_UNROLL
    for (int i = 0; i < Groups * kVecs; ++i) partial[i % kVecs] += square(along[i] * scale);
  }

  template <class T>
  static KNNCORE_INLINE double squares(const double* u, const T* v, int64_t width,
                                       const Params& params, double scale) {
    constexpr int kGroups = min(8 / kVecs, 4);
    const int64_t rank = params.constants[0];
    Vec partial[kVecs] = {};
    int64_t i = 0;
    for (; i + kGroups * kPartials <= rank; i += kGroups * kPartials)
      add_squares<kGroups>(u, v, width, scale, params.weights + i, rank, partial);
    for (; i < rank; i += kPartials)
      add_squares<1>(u, v, width, scale, params.weights + i, rank, partial);
    return fold_partials([&](int p) { return partial[p / kLanes][p % kLanes]; }, kAdd);
  }

  template <class T>
  static double of(const double* u, const T* v, int64_t width, const Params& params) {
    const double sum = squares(u, v, width, params, 1);
    if (sum > 0x1p-600 && sum < 0x1p900) return __builtin_sqrt(sum);
    const double scale = sum < 1 ? 0x1p700 : 0x1p-600;
    return __builtin_sqrt(squares(u, v, width, params, scale)) / scale;
  }
};

using Formulas = List<Haversine, DateDifference, Mahalanobis, Cie94, Ciede2000, Cmc, InCell<false>,
                      InCell<true>>;

}  // namespace
}  // namespace knncore
