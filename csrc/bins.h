// Finds the bins of values between edges that are close to even.
#pragma once

#include "simd.h"

namespace knncore {
namespace {

// The estimate never falls as the value rises, and rounds to each edge's own number at that edge. So a
// value that it rounds to j lies above edge j - 1 and below edge j + 1, and edge j decides.
template <bool Computed>
KNNCORE_INLINE Mask offsets_of(const EvenBins& bins, Vec x) {
  constexpr double kToWhole = 0x1.8p52;  // Adding this leaves no bits for a fraction.
  const Vec shifted = min(max((x - bins.low) * bins.scale, Vec{}), splat(bins.count)) + kToWhole;
  const Vec nearest = shifted - kToWhole;
  Vec edge = nearest * bins.step + bins.low;
  for (int i = 0; !Computed && i < kLanes; ++i) edge[i] = bins.edges[uint32_t(Words(shifted)[i])];
  const Vec bin = min(nearest - Vec((x < edge) & Mask(splat(1))), splat(bins.count - 1));
  const Mask inside = Mask(bin * bins.stride + kToWhole) - Mask(splat(kToWhole));
  const Mask beyond = x > bins.high ? Mask{} + bins.above : Mask{} + bins.gap;
  return x < bins.low ? Mask{} + bins.below : x <= bins.high ? inside : beyond;
}

template <bool Computed>
void add_offsets(const EvenBins bins, const char* values, int64_t stride, int64_t count, int64_t* cells) {
  for (int64_t i = 0; i < count; i += kLanes, values += kLanes * stride) {
    // The next block arrives while this one's other columns are binned.
    __builtin_prefetch(values + count * stride);
    __builtin_prefetch(values + (count + kLanes / 2) * stride);
    Vec x = {};
    if (__builtin_expect(i + kLanes <= count, 1)) {
      KNNCORE_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) x[lane] = read<double>(values + lane * stride);
      write(cells + i, read<Mask>(cells + i) + offsets_of<Computed>(bins, x));
    } else {
      for (int lane = 0; i + lane < count; ++lane)
        cells[i + lane] += offsets_of<Computed>(bins, splat(read<double>(values + lane * stride)))[0];
    }
  }
}

void add_even_offsets(const EvenBins* bins, const char* values, int64_t stride, int64_t count, int64_t* cells) {
  (bins->edges ? add_offsets<false> : add_offsets<true>)(*bins, values, stride, count, cells);
}

}  // namespace
}  // namespace knncore
