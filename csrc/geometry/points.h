// Arithmetic on the screen's points: moving them, boxing them, and rounding them to a grid.
// These values are never returned, and the bounds in knncore/_kernels/ allow for their rounding.
#pragma once

#include "simd/rows.h"

namespace knncore {
namespace {

// The product of two steps must not underflow.
constexpr double kFinestStep = 1e-100;

// Adds a vector for each kLanes coordinates, in two chains so that additions overlap.
template <class Term>
KNNCORE_INLINE double sum_over(int64_t first, int64_t end, Term term) {
  Vec sums[2] = {};
  for (int64_t j = first; j < end; j += 8) {
    KNNCORE_UNROLL
    for (int v = 0; v < 8 / kLanes; ++v) sums[v % 2] += term(j + v * kLanes);
  }
  return sum_of(sums[0] + sums[1]);
}

struct AddedTerms {
  static Vec combine(Vec a, Vec b) { return a + b; }
};

struct EuclideanNorm : AddedTerms {
  static constexpr bool clips = false;
  static Vec term(Vec x) { return x * x; }
  static double finish(double sum) { return __builtin_sqrt(sum); }
};

struct ManhattanNorm : AddedTerms {
  static constexpr bool clips = true;  // A query is put on its rows' grid, however far out it lies.
  static Vec term(Vec x) { return abs(x); }
  static double finish(double sum) { return sum; }
};

void rescale(double* point, int64_t padded, double factor, double limit, const double* origin) {
  for (int64_t j = 0; j < padded; j += kLanes)
    write(point + j,
          min(max(load(point + j) * factor, splat(-limit)), splat(limit)) - load(origin + j));
}

double sum_squares(const double* point, int64_t padded) {
  return sum_over(0, padded, [&](int64_t j) { return EuclideanNorm::term(load(point + j)); });
}

void grow_box(const double* point, double* low, double* high, int64_t padded) {
  for (int64_t j = 0; j < padded; j += kLanes) {
    write(low + j, min(load(low + j), load(point + j)));
    write(high + j, max(load(high + j), load(point + j)));
  }
}

template <class Norm>
double box_gap(const double* point, const double* low, const double* high, int64_t padded) {
  return Norm::finish(sum_over(0, padded, [&](int64_t j) {
    const Vec x = load(point + j);
    return Norm::term(x - min(max(x, load(low + j)), load(high + j)));
  }));
}

// The step keeps every code within Engine::kPeak and, if the engine has a kChunkNorm, the codes of
// every chunk within that norm. Rounding moves each code by at most 1/2, so it moves a chunk by at
// most sqrt(chunk) / 2.
template <class Engine>
void extent(const CodeShape* shape, const double* point, const double* centre, Extent* out) {
  using Norm = typename Engine::Norm;
  Vec peak = {};
  double total = 0, fullest = 0;
  for (int64_t first = 0; first < shape->padded; first += shape->chunk) {
    const double sum = sum_over(first, min(first + shape->chunk, shape->padded), [&](int64_t j) {
      const Vec offset = load(point + j) - load(centre + j);
      peak = max(peak, abs(offset));
      return Norm::term(offset);
    });
    total += sum;
    fullest = max(fullest, sum);
  }
  out->length = Norm::finish(total);
  out->step = max(max_of(peak) * (1.0 / Engine::kPeak), kFinestStep);
  if constexpr (Engine::kChunkNorm > 0) {
    const double room = Engine::kChunkNorm - __builtin_sqrt(double(shape->chunk)) / 2;
    out->step = max(out->step, __builtin_sqrt(fullest) / room);
  }
}

template <class Norm, class Offset>
KNNCORE_INLINE void round_offsets(Offset offset_at, int64_t padded, double step, int peak,
                                  int8_t* codes, Rounding* out) {
  constexpr double kToWhole = 0x1.8p52;  // Adding this leaves no bits for a fraction.
  const double per_step = 1 / step;
  const Vec edge = splat(peak * step);
  Vec extra = {};
  out->residual = Norm::finish(sum_over(0, padded, [&](int64_t j) {
    const Vec offset = offset_at(j);
    const Vec inside = Norm::clips ? min(max(offset, -edge), edge) : offset;
    const Vec code = (inside * per_step + kToWhole) - kToWhole;
    store_bytes(codes + j, code);
    extra += Norm::term(Norm::clips ? offset - inside : code);
    return Norm::term(inside - code * step);
  }));
  out->outside = Norm::clips ? sum_of(extra) : 0;
  out->squares = Norm::clips ? 0 : sum_of(extra);
}

// Unless the norm clips, `step` is at least the one that `extent` gave.
template <class Engine>
void round_point(const CodeShape* shape, const double* point, const double* centre, double step,
                 int8_t* codes, Rounding* out) {
  const auto offset_at = [=](int64_t j) { return load(point + j) - load(centre + j); };
  round_offsets<typename Engine::Norm>(offset_at, shape->padded, step, Engine::kPeak, codes, out);
}

}  // namespace
}  // namespace knncore
