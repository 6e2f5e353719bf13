// Differences between CIELAB colours. The query is the reference colour.
#pragma once

#include "distances/measure.h"

namespace knncore {
namespace {

struct Colour {
  double lightness, a, b, chroma;

  template <class T>
  explicit Colour(const T* lab, double stretch = 1)
      : lightness(lab[0]), a(lab[1] * stretch), b(lab[2]), chroma(__builtin_sqrt(a * a + b * b)) {}

  // In degrees, from 0 to 360.
  double hue() const {
    const double degrees = chroma > 0 ? __builtin_atan2(b, a) * (180 / kPi) : 0;
    return degrees < 0 ? degrees + 360 : degrees;
  }
};

inline double cosine_of(double degrees) { return __builtin_cos(degrees * (kPi / 180)); }
inline double sine_of(double degrees) { return __builtin_sin(degrees * (kPi / 180)); }

// Lightness, chroma and hue differences, each over its tolerance.
inline double within_tolerances(Colour u, Colour v, double lightness, double chroma, double hue) {
  const double hue_squared =
      max(square(u.a - v.a) + square(u.b - v.b) - square(u.chroma - v.chroma), 0.0);
  return __builtin_sqrt(square((u.lightness - v.lightness) / lightness) +
                        square((u.chroma - v.chroma) / chroma) + hue_squared / square(hue));
}

struct Cie94 {
  static constexpr const char* name = "cie94";

  template <class T>
  static double of(const double* query, const T* row, int64_t, const Params& params) {
    const auto [kL, k1, k2] = params.constants;
    const Colour u(query);
    return within_tolerances(u, Colour(row), kL, 1 + k1 * u.chroma, 1 + k2 * u.chroma);
  }
};

struct Cmc {
  static constexpr const char* name = "cmc";

  template <class T>
  static double of(const double* query, const T* row, int64_t, const Params& params) {
    const double l = params.constants[0], c = params.constants[1];
    const Colour u(query);
    const double hue = u.hue(), fourth = square(square(u.chroma));
    const double sL =
        u.lightness < 16 ? 0.511 : 0.040975 * u.lightness / (1 + 0.01765 * u.lightness);
    const double sC = 0.638 + 0.0638 * u.chroma / (1 + 0.0131 * u.chroma);
    const double f = __builtin_sqrt(fourth / (fourth + 1900));
    const double t = hue >= 164 && hue <= 345 ? 0.56 + __builtin_fabs(0.2 * cosine_of(hue + 168))
                                              : 0.36 + __builtin_fabs(0.4 * cosine_of(hue + 35));
    return within_tolerances(u, Colour(row), l * sL, c * sC, sC * (f * t + 1 - f));
  }
};

// In the notation of Sharma, Wu and Dalal (2005).
struct Ciede2000 {
  static constexpr const char* name = "ciede2000";

  static double vividness(double chroma) {
    const double seventh = square(square(chroma)) * square(chroma) * chroma;
    return __builtin_sqrt(seventh / (seventh + 6103515625.0));  // 25^7
  }

  template <class T>
  static double of(const double* query, const T* row, int64_t, const Params& params) {
    const auto [kL, kC, kH] = params.constants;
    const double stretch = 1.5 - vividness((Colour(query).chroma + Colour(row).chroma) / 2) / 2;
    const Colour u(query, stretch), v(row, stretch);
    const double u_hue = u.hue(), v_hue = v.hue();
    double turn = v_hue - u_hue, hue = (u_hue + v_hue) / 2;
    // Rounded angles cannot tell whether two hues are exactly opposite, but the cross product can.
    if (__builtin_fabs(turn) > 180 && query[1] * row[2] != query[2] * row[1]) {
      turn -= turn > 0 ? 360 : -360;
      hue += hue < 180 ? 180 : -180;
    }
    const double chroma = (u.chroma + v.chroma) / 2;
    const double from_mid_grey = square((u.lightness + v.lightness) / 2 - 50);
    const double t = 1 - 0.17 * cosine_of(hue - 30) + 0.24 * cosine_of(2 * hue) +
                     0.32 * cosine_of(3 * hue + 6) - 0.20 * cosine_of(4 * hue - 63);
    const double x = (v.lightness - u.lightness) /
                     (kL * (1 + 0.015 * from_mid_grey / __builtin_sqrt(20 + from_mid_grey)));
    const double y = (v.chroma - u.chroma) / (kC * (1 + 0.045 * chroma));
    const double z = 2 * __builtin_sqrt(u.chroma * v.chroma) * sine_of(turn / 2) /
                     (kH * (1 + 0.015 * chroma * t));
    const double rT =
        -2 * vividness(chroma) * sine_of(60 * __builtin_exp(-square((hue - 275) / 25)));
    return __builtin_sqrt(x * x + y * y + z * z + rT * (y * z));
  }
};

}  // namespace
}  // namespace knncore
