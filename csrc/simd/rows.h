// Reading rows of any stored type: finding, widening, checking and filtering their values.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

template <class T>
KNNCORE_INLINE const T* row_at(const T* values, const Rows& rows, int64_t i) {
  return values + (rows.picks ? rows.picks[rows.first + i] : rows.first + i) * rows.width;
}

KNNCORE_INLINE void prefetch(const void* start, int64_t bytes) {
  const char* first = static_cast<const char*>(start);
  for (int64_t offset = 0; offset < bytes; offset += 64) __builtin_prefetch(first + offset);
  __builtin_prefetch(first + bytes - 1);
}

constexpr int kRowsAhead = 8;

// Picked rows lie anywhere, so the hardware cannot see them coming. It does follow a long row.
template <class T>
KNNCORE_INLINE void prefetch_picks(const T* values, const Rows& rows, int64_t first,
                                   int64_t count) {
  if (!rows.picks) return;
  for (int64_t i = first; i < min(first + count, rows.count); ++i)
    prefetch(row_at(values, rows, i), min<int64_t>(rows.width * sizeof(T), 1024));
}

inline void widen(const Rows* picked, double* out, int64_t stride) {
  const Rows rows = *picked;
  with_type(rows.values, rows.dtype, [&](auto* values) {
    prefetch_picks(values, rows, 0, kRowsAhead);
    for (int64_t i = 0; i < rows.count; ++i, out += stride) {
      prefetch_picks(values, rows, i + kRowsAhead, 1);
      const auto* row = row_at(values, rows, i);
      int64_t j = 0;
      for (; j + kLanes <= rows.width; j += kLanes) write(out + j, load(row + j));
      for (; j < stride; ++j) out[j] = j < rows.width ? row[j] : 0;
    }
  });
}

inline int64_t first_beyond(const void* start, Dtype dtype, int64_t count, double limit) {
  return with_type(start, dtype, [&](auto* values) -> int64_t {
    int64_t i = 0;
    // Stops at the first stretch in doubt, and leaves the verdict to the loop below.
    for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
      Vec total = {};
      KNNCORE_UNROLL
      for (int v = 0; v < 4; ++v) total += abs(load(values + i + v * kLanes));
      if (not_above(splat(limit), total)) break;
    }
    for (; i < count; ++i)
      if (!(__builtin_fabs(double(values[i])) <= limit)) return i;
    return -1;
  });
}

inline int64_t within(const void* start, Dtype dtype, int64_t count, double sign, double limit,
                      int32_t* out) {
  return with_type(start, dtype, [&](auto* values) {
    int64_t i = 0, found = 0;
    for (; i + 16 <= count; i += 16) {
      unsigned bits = 0;
      KNNCORE_UNROLL
      for (int j = 0; j < 16; j += kLanes)
        bits |= not_above(load(values + i + j) * sign, splat(limit)) << j;
      for (; bits; bits &= bits - 1) out[found++] = int32_t(i + __builtin_ctz(bits));
    }
    for (; i < count; ++i)
      if (!(values[i] * sign > limit)) out[found++] = int32_t(i);
    return found;
  });
}

}  // namespace
}  // namespace knncore
