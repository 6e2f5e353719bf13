// Finds the bins of values between edges that are close to even.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

constexpr auto kEachLane = std::make_index_sequence<kLanes>{};

// Setting one lane at a time would send the vector through the stack.
template <size_t... Lane>
KNNCORE_INLINE Vec gathered(const char* values, int64_t stride, std::index_sequence<Lane...>) {
  return Vec{read<double>(values + int64_t(Lane) * stride)...};
}

template <size_t... Lane>
KNNCORE_INLINE Vec looked_up(const double* table, Words places, std::index_sequence<Lane...>) {
  return Vec{table[uint32_t(places[Lane])]...};
}

// The estimate never falls as the value rises, and rounds to each edge's own number at that edge.
// So a value that it rounds to j lies above edge j - 1 and below edge j + 1, and edge j decides.
template <bool Computed>
KNNCORE_INLINE Mask offsets_of(const EvenBins& bins, Vec x) {
  constexpr double kToWhole = 0x1.8p52;  // Adding this leaves no bits for a fraction.
  const Vec shifted = min(max((x - bins.low) * bins.scale, Vec{}), splat(bins.count)) + kToWhole;
  const Vec nearest = shifted - kToWhole;
  const Vec edge =
      Computed ? nearest * bins.step + bins.low : looked_up(bins.edges, Words(shifted), kEachLane);
  const Vec bin = min(nearest - Vec((x < edge) & Mask(splat(1))), splat(bins.count - 1));
  const Mask inside = Mask(bin * bins.stride + kToWhole) - Mask(splat(kToWhole));
  const Mask beyond = x > bins.high ? Mask{} + bins.above : Mask{} + bins.missing;
  return x < bins.low ? Mask{} + bins.below : x <= bins.high ? inside : beyond;
}

template <bool Computed>
void add_offsets(const EvenBins* given, const char* values, int64_t stride, int64_t count,
                 int64_t* cells) {
  const EvenBins bins = *given;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes, values += kLanes * stride) {
    // Prefetches the next block, which loads while this one's other columns are binned.
    __builtin_prefetch(values + count * stride);
    __builtin_prefetch(values + (count + kLanes / 2) * stride);
    const Vec x =
        stride == sizeof(double) ? read<Vec>(values) : gathered(values, stride, kEachLane);
    write(cells + i, read<Mask>(cells + i) + offsets_of<Computed>(bins, x));
  }
  for (; i < count; ++i, values += stride)
    cells[i] += offsets_of<Computed>(bins, splat(read<double>(values)))[0];
}

void add_even_offsets(const EvenBins* bins, const char* values, int64_t stride, int64_t count,
                      int64_t* cells) {
  (bins->edges ? add_offsets<false> : add_offsets<true>)(bins, values, stride, count, cells);
}

}  // namespace
}  // namespace knncore
