// Logarithms and powers in every lane, from additions, products and quotients alone. Unlike the
// maths library's, they have the same bits on every platform.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

constexpr double kLn2 = 0.6931471805599453;

// a / b = 2^twos e^rest, where |rest| < 0.41.
struct Logarithm {
  Vec twos;
  Vec rest;
};

// For positive normal numbers. The relative error of `rest` is a few ulp even where a is close to
// b.
KNNCORE_INLINE Logarithm log_of_ratio(Vec a, Vec b) {
  // The difference of the bit patterns is the base 2 logarithm to within 0.09, in units of 2^52.
  const Words twos = (Words(a) - Words(b) + (1ull << 51)) & (~0ull << 52);
  const Vec near = Vec(Words(b) + twos);
  // ln(a / near) = 2 artanh(s), and s^2 < 0.041, so the terms after s^21 / 21 are below 2^-55 s.
  const Vec s = (a - near) / (a + near), z = s * s, z2 = z * z, z4 = z2 * z2;
  const auto pair = [&](int n) { return 2.0 / n + z * (2.0 / (n + 2)); };
  const Vec series = (pair(3) + z2 * pair(7)) + z4 * ((pair(11) + z2 * pair(15)) + z4 * pair(19));
  return {as_doubles((twos ^ (1ull << 63)) >> 52) - 2048, 2 * s + (s * z) * series};
}

// x^p for x >= 0 and p > 0, within about 4 + p ulp. Results below 2^-1022 are 0.
inline Vec power_of(Vec x, double p) {
  constexpr double kToWhole = 0x1.8p52;  // Adding this leaves no bits for a fraction.
  const Mask small = x < 0x1p-900;
  const Logarithm log = log_of_ratio(x, small ? splat(0x1p-1000) : splat(1));
  Vec twos = log.twos - (small ? splat(1000) : Vec{}), rest = log.rest;
  if (__builtin_expect(any_bit(Words((x > 0) & (x < 0x1p-1022))), 0)) {
    const Logarithm lifted = log_of_ratio(x * 0x1p100, splat(1));
    twos = x < 0x1p-1022 ? lifted.twos - 100 : twos;
    rest = x < 0x1p-1022 ? lifted.rest : rest;
  }
  // The leading 41 bits of p times `twos` is exact, so taking the whole part away loses nothing.
  const double head = Vec(Words(splat(p)) & (~0ull << 12))[0];
  const Vec large = head * twos, little = (p - head) * twos + rest * (p / kLn2);
  const Vec exponent = large + little, shifted = exponent + kToWhole;
  const Vec t = ((large - (shifted - kToWhole)) + little) * kLn2;
  // |t| < 0.35, so the terms of e^t after t^13 / 13! are below 2^-57.
  const Vec t2 = t * t, t4 = t2 * t2;
  const auto pair = [&](double factorial, int n) {
    return 1 / factorial + t * (1 / (factorial * (n + 1)));
  };
  const Vec tail =
      (pair(2, 2) + t2 * pair(24, 4)) + t4 * ((pair(720, 6) + t2 * pair(40320, 8)) +
                                              t4 * (pair(3628800, 10) + t2 * pair(479001600, 12)));
  const Vec result = Vec(Words(1 + (t + t2 * tail)) + (Words(shifted) << 52));
  return ((x > 0) & (exponent > -1021)) ? (exponent < 1023 ? result : splat(kInfinity)) : Vec{};
}

}  // namespace
}  // namespace knncore
