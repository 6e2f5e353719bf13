// The cascade's projection: the coordinates of points along some axes. They are used only in a
// bound, which allows for any order of addition, so products may be fused.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

constexpr int kAxisVecs = 8 / kLanes;  // In a group of axes.
// As many sums as the registers hold.
constexpr int kGroupsAtOnce = kLanes == 8 ? 2 : 1, kPointsAtOnce = kLanes == 8 ? 8 : 12 / kAxisVecs;
constexpr int64_t kColumnsInCache = 128;

KNNCORE_INLINE Vec add_product(Vec sum, Vec a, Vec b) {
#if KNNCORE_VECTOR_BYTES == 64
  return _mm512_fmadd_pd(a, b, sum);
#elif KNNCORE_VECTOR_BYTES == 32
  return _mm256_fmadd_pd(a, b, sum);
#else
  return sum + a * b;
#endif
}

// Adds some columns' contribution to every point. An incomplete tile repeats its last point.
template <int Groups>
void project_columns(const Projection& job, int64_t group, int64_t first, int64_t end) {
  constexpr int kVecs = Groups * kAxisVecs;
  const int64_t width = job.width;
  const double* axes = job.axes + group * 8 * width;
  for (int64_t tile = 0; tile < job.count; tile += kPointsAtOnce) {
    const double* points[kPointsAtOnce];
    double* outs[kPointsAtOnce];
    Vec sums[kPointsAtOnce][kVecs];
    KNNCORE_UNROLL
    for (int i = 0; i < kPointsAtOnce; ++i) {
      const int64_t point = min(tile + i, job.count - 1);
      points[i] = job.points + point * width;
      outs[i] = job.out + point * job.stride + 8 * group;
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) sums[i][v] = load(outs[i] + v * kLanes);
    }
    int64_t j = first;
    do {
      Vec column[kVecs];
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v)
        column[v] = load(axes + (v / kAxisVecs * width + j) * 8 + v % kAxisVecs * kLanes);
      KNNCORE_UNROLL
      for (int i = 0; i < kPointsAtOnce; ++i) {
        KNNCORE_UNROLL
        for (int v = 0; v < kVecs; ++v)
          sums[i][v] = add_product(sums[i][v], splat(points[i][j]), column[v]);
      }
    } while (++j < end);
    KNNCORE_UNROLL
    for (int i = 0; i < kPointsAtOnce; ++i) {
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) write(outs[i] + v * kLanes, sums[i][v]);
    }
  }
}

// A tile would be mostly copies. Several columns at a time hide the latency of the additions.
inline void project_one(const Projection& job) {
  for (int64_t group = 0; group < job.n_groups; ++group) {
    const double* axes = job.axes + group * 8 * job.width;
    Vec sums[4][kAxisVecs] = {};
    for (int64_t j = 0; j < job.width; j += 4) {
      KNNCORE_UNROLL
      for (int i = 0; i < 4 * kAxisVecs; ++i) {
        Vec& sum = sums[i / kAxisVecs][i % kAxisVecs];
        sum =
            add_product(sum, splat(job.points[j + i / kAxisVecs]), load(axes + 8 * j + i * kLanes));
      }
    }
    for (int v = 0; v < kAxisVecs; ++v)
      write(job.out + 8 * group + v * kLanes,
            (sums[0][v] + sums[1][v]) + (sums[2][v] + sums[3][v]));
  }
}

void project(const Projection* job) {
  memset(job->out, 0, job->count * job->stride * sizeof(double));
  if (job->count == 1) return project_one(*job);
  for (int64_t first = 0; first < job->width; first += kColumnsInCache) {
    const int64_t end = min(first + kColumnsInCache, job->width);
    int64_t group = 0;
    for (; group + kGroupsAtOnce <= job->n_groups; group += kGroupsAtOnce)
      project_columns<kGroupsAtOnce>(*job, group, first, end);
    if (group < job->n_groups) project_columns<1>(*job, group, first, end);
  }
}

}  // namespace
}  // namespace knncore
