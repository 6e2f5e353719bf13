// The distance to the nearest image of a row, in a periodic cell of any shape and up to three
// dimensions.
//
// The weights hold an LLL-reduced basis b0, b1, b2, and then the vectors that give a point's height
// along each, in layers of the ones before. If r0, r1, r2 are the layers' thicknesses, the
// reduction makes each r² at least 0.74 of the one before. No point of a layer of b2 lies farther
// than √(r0² + r1²) / 2 < r2 from that layer's nearest image, so the nearest of all is in one of
// the two layers on either side. Likewise for b1 within a layer. That leaves four images to
// compare.
#pragma once

#include "distances/measure.h"

namespace knncore {
namespace {

struct Offset {
  double x, y, z;
  // In the order of the partial sums, so that a pair's own image has the bits of `euclidean`.
  double squares() const { return (x * x + z * z) + y * y; }
  double along(const double* v) const { return (x * v[0] + z * v[2]) + y * v[1]; }
  Offset less(double n, const double* v) const {
    return {x - n * v[0], y - n * v[1], z - n * v[2]};
  }
};

// Every step commutes with a change of sign, so the distance is symmetric to the bit.
KNNCORE_NOINLINE Offset nearest_image(Offset given, const double* basis, double surely_nearest) {
  const double* heights = basis + 9;
  const auto layer = [&](Offset from, int axis, bool is_second) {
    const double height = from.along(heights + 3 * axis), n = (height + 0x1.8p52) - 0x1.8p52;
    return from.less(is_second ? n + (height > n) - (height < n) : n, basis + 3 * axis);
  };
  Offset best = given;
  for (int i = 0; i < 4 && best.squares() > surely_nearest; ++i) {
    const Offset image = layer(layer(layer(given, 2, i & 2), 1, i & 1), 0, false);
    if (image.squares() < best.squares()) best = image;
  }
  return best;
}

// The constant is the square of half the thinnest layer. No other image of a shorter offset is.
template <bool Squared>
struct InCell {
  static constexpr const char* name = Squared ? "sqeuclidean_in_cell" : "euclidean_in_cell";

  template <class T>
  static double of(const double* u, const T* v, int64_t width, const Params& params) {
    Offset offset = {u[0] - v[0], width > 1 ? u[1] - v[1] : 0, width > 2 ? u[2] - v[2] : 0};
    if (offset.squares() > params.constants[0])
      offset = nearest_image(offset, params.weights, params.constants[0]);
    const double squares = offset.squares(), scale = 0x1p700;
    if (Squared) return squares;
    if (squares > 0x1p-600) return __builtin_sqrt(squares);
    return __builtin_sqrt(Offset{offset.x * scale, offset.y * scale, offset.z * scale}.squares()) /
           scale;
  }
};

}  // namespace
}  // namespace knncore
