// The k-d tree's kernels: gaps from a point to a leaf's points and to a box, and the k-th smallest.
// These values are never returned, and knncore/_kernels/kdtree/walk.pyx allows for their rounding.
#pragma once

#include "geometry/points.h"

namespace knncore {
namespace {

struct ChebyshevNorm {
  static Vec term(Vec x) { return abs(x); }
  static Vec combine(Vec a, Vec b) { return max(a, b); }
};

template <class Geometry, bool Periodic, class T>
uint32_t leaf_gaps(const Target* target, const void* leaf, double limit, double* gaps) {
  constexpr int kVecs = kLeafRows / kLanes;
  const T* values = static_cast<const T*>(leaf);
  Vec sums[kVecs] = {};
  for (int64_t j = 0; j < target->coordinates; ++j, values += kLeafRows) {
    const Vec x = splat(target->point[j]);
    KNNCORE_UNROLL
    for (int v = 0; v < kVecs; ++v) {
      Vec offset = load(values + v * kLanes) - x;
      if constexpr (Periodic) offset = min(abs(offset), target->periods[j] - abs(offset));
      sums[v] = Geometry::combine(sums[v], Geometry::term(offset));
    }
  }
  uint32_t bits = 0;
  KNNCORE_UNROLL
  for (int v = 0; v < kVecs; ++v) {
    write(gaps + v * kLanes, sums[v]);
    bits |= not_above(sums[v], splat(limit)) << v * kLanes;
  }
  return bits;
}

template <class Geometry, bool Periodic, class T>
double node_gap(const Target* target, const void* box) {
  const int64_t padded = round_up(target->coordinates, kLanes);
  const T* values = static_cast<const T*>(box);
  Vec sum = {};
  for (int64_t j = 0; j < padded; j += kLanes) {
    const Vec x = load(target->point + j);
    const Vec below = load(values + j) - x, above = x - load(values + padded + j);
    Vec offset = max(below, above);
    // Going the other way round the period reaches the box at its far side.
    if constexpr (Periodic) offset = min(offset, load(target->periods + j) + min(below, above));
    sum = Geometry::combine(sum, Geometry::term(max(offset, Vec{})));
  }
  return fold_lanes<1>(&sum, [](Vec a, Vec b) { return Geometry::combine(a, b); })[0];
}

template <class Geometry, bool Periodic, class T>
double farthest_gap(const Target* target, const void* box) {
  const int64_t padded = round_up(target->coordinates, kLanes);
  const T* values = static_cast<const T*>(box);
  Vec sum = {};
  for (int64_t j = 0; j < padded; j += kLanes) {
    const Vec x = load(target->point + j);
    const Vec below = load(values + j) - x, above = x - load(values + padded + j);
    Vec offset = -min(below, above);
    // The other way round the period is longest to the box's near side.
    if constexpr (Periodic)
      offset = min(offset, load(target->periods + j) - max(max(below, above), Vec{}));
    sum = Geometry::combine(sum, Geometry::term(offset));
  }
  return fold_lanes<1>(&sum, [](Vec a, Vec b) { return Geometry::combine(a, b); })[0];
}

template <class Geometry, bool Periodic, class T>
constexpr TreeKernels kTreeKernels = {&leaf_gaps<Geometry, Periodic, T>,
                                      &node_gap<Geometry, Periodic, T>,
                                      &farthest_gap<Geometry, Periodic, T>};

template <class Geometry, bool Periodic>
TreeKernels tree_kernels_of(Dtype dtype) {
  return dtype == FLOAT64 ? kTreeKernels<Geometry, Periodic, double>
                          : kTreeKernels<Geometry, Periodic, float>;
}

TreeKernels tree_kernels(Norm norm, bool periodic, Dtype dtype) {
  const auto of = [=](auto geometry) {
    using Geometry = decltype(geometry);
    return periodic ? tree_kernels_of<Geometry, true>(dtype)
                    : tree_kernels_of<Geometry, false>(dtype);
  };
  return norm == MANHATTAN   ? of(ManhattanNorm{})
         : norm == EUCLIDEAN ? of(EuclideanNorm{})
                             : of(ChebyshevNorm{});
}

// Inserting x in a sorted list makes item i min(item i, max(item i - 1, x)), which has no branch.
template <int Length, size_t... Lane>
KNNCORE_INLINE void track_in_registers(double* smallest, const double* gaps, int64_t count,
                                       std::index_sequence<Lane...>) {
  constexpr int kVecs = Length / kLanes;
  Vec list[kVecs];
  KNNCORE_UNROLL
  for (int v = 0; v < kVecs; ++v) list[v] = load(smallest + v * kLanes);
  for (int64_t i = 0; i < count; ++i) {
    const Vec x = splat(gaps[i]);
    KNNCORE_UNROLL
    for (int v = kVecs - 1; v >= 0; --v)
      list[v] = min(list[v], max(shuffle<(Lane + kLanes - 1)...>(v ? list[v - 1] : x, list[v]), x));
  }
  KNNCORE_UNROLL
  for (int v = 0; v < kVecs; ++v) write(smallest + v * kLanes, list[v]);
}

void track(double* smallest, int64_t k, const double* gaps, int64_t count) {
  constexpr auto lanes = std::make_index_sequence<kLanes>{};
  constexpr int kTwelve = round_up(12, kLanes);
  if (k == 1) {
    Vec least = splat(*smallest);
    for (; count >= kLanes; count -= kLanes) least = min(least, load(gaps + count - kLanes));
    for (; count; --count) least = min(least, splat(gaps[count - 1]));
    *smallest = -max_of(-least);
    return;
  }
  if (k <= 8) return track_in_registers<8>(smallest, gaps, count, lanes);
  if (k <= kTwelve) return track_in_registers<kTwelve>(smallest, gaps, count, lanes);
  track_in_registers<kMostTracked>(smallest, gaps, count, lanes);
}

}  // namespace
}  // namespace knncore
