// Reading rows of any stored type: finding, widening, checking and filtering their values.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

KNNCORE_INLINE int64_t position_of(const Rows& rows, int64_t i) {
  return rows.picks ? rows.picks[rows.first + i] : rows.first + i;
}

template <class T>
KNNCORE_INLINE const T* row_at(const T* values, const Rows& rows, int64_t i) {
  return values + position_of(rows, i) * rows.width;
}

KNNCORE_INLINE void prefetch(const void* start, int64_t bytes) {
  const char* first = static_cast<const char*>(start);
  for (int64_t offset = 0; offset < bytes; offset += 64) __builtin_prefetch(first + offset);
  __builtin_prefetch(first + bytes - 1);
}

constexpr int kRowsAhead = 8;

// The hardware cannot predict which rows are picked. It does prefetch the rest of a long row.
KNNCORE_INLINE void prefetch_picks(const Rows& rows, int64_t value_size, int64_t first,
                                   int64_t count) {
  if (!rows.picks) return;
  const int64_t bytes = rows.width * value_size;
  for (int64_t i = first; i < min(first + count, rows.count); ++i)
    prefetch(static_cast<const char*>(rows.values) + position_of(rows, i) * bytes,
             min<int64_t>(bytes, 1024));
}

// Writes `count` values as float64, and then zeros up to `padded`.
template <class T>
KNNCORE_INLINE void widen_values(const T* values, int64_t count, double* out, int64_t padded) {
  int64_t j = 0;
  for (; j + kLanes <= count; j += kLanes) write(out + j, load(values + j));
  for (; j < padded; ++j) out[j] = j < count ? double(values[j]) : 0;
}

inline void widen(const Rows* picked, double* out, int64_t stride) {
  const Rows rows = *picked;
  with_type(rows.values, rows.dtype, [&](auto* values) {
    prefetch_picks(rows, sizeof *values, 0, kRowsAhead);
    for (int64_t i = 0; i < rows.count; ++i, out += stride) {
      prefetch_picks(rows, sizeof *values, i + kRowsAhead, 1);
      widen_values(row_at(values, rows, i), rows.width, out, stride);
    }
  });
}

inline int64_t first_beyond(const void* start, Dtype dtype, int64_t count, double limit) {
  return with_type(start, dtype, [&](auto* values) -> int64_t {
    int64_t i = 0;
    // Skips blocks whose magnitudes sum to less than the limit. The loop below checks the rest.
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
