// The singular value decomposition of a small matrix, by Hestenes's rotations. Unlike LAPACK's, it
// has the same bits everywhere.
#pragma once

#include "items/comparison.h"

namespace knncore {
namespace {

// Vectors of one length, one after another.
struct Vectors {
  double* values;
  int64_t count, length;
  double* operator[](int64_t i) const { return values + i * length; }
};

inline double dot(const double* a, const double* b, int64_t length) {
  double sum = 0;
  for (int64_t i = 0; i < length; ++i) sum += a[i] * b[i];
  return sum;
}

inline void rotate(const Vectors& x, int64_t p, int64_t q, double cosine, double sine) {
  for (int64_t i = 0; i < x.length; ++i) {
    const double a = x[p][i], b = x[q][i];
    x[p][i] = cosine * a - sine * b;
    x[q][i] = sine * a + cosine * b;
  }
}

// Replaces `columns` with the left singular vectors times the singular values, largest first, and
// writes the right singular vectors to `right`. There must be no more columns than their length.
inline void decompose(const Vectors& columns, const Vectors& right, Comparison& comparison) {
  const int64_t count = columns.count;
  const auto product = [&](int64_t p, int64_t q) {
    return dot(columns[p], columns[q], columns.length);
  };
  for (int64_t i = 0; i < count * count; ++i) right.values[i] = i % (count + 1) == 0;
  for (int sweep = 0, turned = 1; sweep < 40 && std::exchange(turned, 0); ++sweep)
    for (int64_t p = 0; p < count && !comparison.stops_after(8 * count * columns.length); ++p)
      for (int64_t q = p + 1; q < count; ++q) {
        const double a = product(p, p), b = product(q, q), overlap = product(p, q);
        if (square(overlap) <= 1e-30 * a * b + 1e-200) continue;
        const double z = (b - a) / (2 * overlap);
        const double tangent =
            __builtin_copysign(1, z) / (__builtin_fabs(z) + __builtin_sqrt(1 + z * z));
        const double cosine = 1 / __builtin_sqrt(1 + tangent * tangent);
        rotate(columns, p, q, cosine, cosine * tangent);
        rotate(right, p, q, cosine, cosine * tangent);
        turned = 1;
      }
  for (int64_t p = 0; p < count && !comparison.stops_after(2 * count * columns.length); ++p)
    for (int64_t q = p + 1; q < count; ++q)
      if (product(q, q) > product(p, p)) rotate(columns, p, q, 0, 1), rotate(right, p, q, 0, 1);
}

// Makes the vectors orthonormal in turn. A nearly zero vector is replaced by the first axis that
// keeps enough length after the earlier vectors are projected out. One always exists, because some
// axis keeps at least 1 / length of its squared length.
inline void make_orthonormal(const Vectors& x, Comparison& comparison) {
  for (int64_t p = 0; p < x.count; ++p)
    for (int64_t axis = -1; axis < x.length && !comparison.stops_after(2 * p * x.length); ++axis) {
      for (int64_t i = 0; axis >= 0 && i < x.length; ++i) x[p][i] = i == axis;
      for (int64_t q = 0; q < p; ++q) {
        const double overlap = dot(x[p], x[q], x.length);
        for (int64_t i = 0; i < x.length; ++i) x[p][i] -= overlap * x[q][i];
      }
      const double squares = dot(x[p], x[p], x.length);
      if (squares < (axis < 0 ? 1e-24 : 0.5 / x.length)) continue;
      for (int64_t i = 0; i < x.length; ++i) x[p][i] /= __builtin_sqrt(squares);
      break;
    }
}

}  // namespace
}  // namespace knncore
