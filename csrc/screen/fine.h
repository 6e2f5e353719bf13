// The cascade's second stage: codes for all coordinates, with a grid step for each row.
#pragma once

#include "geometry/points.h"

namespace knncore {
namespace {

double round_fine(const double* point, int64_t padded, int8_t* codes, Rounding* out) {
  Vec peaks[8 / kLanes] = {};
  for (int64_t j = 0; j < padded; j += 8) {
    KNNCORE_UNROLL
    for (int v = 0; v < 8 / kLanes; ++v)
      peaks[v] = max(peaks[v], abs(load(point + j + v * kLanes)));
  }
  double step = kFinestStep;
  for (const Vec peak : peaks) step = max(step, max_of(peak) / 127);
  round_offsets<EuclideanNorm>([=](int64_t j) { return load(point + j); }, padded, step, 127, codes,
                               out);
  memset(codes + padded, 0, round_up(padded, kFineUnit) - padded);
  return step;
}

template <int Count>
KNNCORE_INLINE void dot_rows(const int8_t* query, const int8_t* rows, int64_t stride, Hit* hits) {
#if KNNCORE_VECTOR_BYTES > 16
  // Moving the query's signs to the row makes one side unsigned. 2 * 127 * 127 does not saturate.
  __m256i sums[Count] = {};
  for (int64_t j = 0; j < stride; j += 32) {
    const __m256i codes = read<__m256i>(query + j), sizes = _mm256_abs_epi8(codes);
    KNNCORE_UNROLL
    for (int i = 0; i < Count; ++i) {
      const __m256i row = _mm256_sign_epi8(read<__m256i>(rows + hits[i].row * stride + j), codes);
      sums[i] = _mm256_add_epi32(
          sums[i], _mm256_madd_epi16(_mm256_maddubs_epi16(sizes, row), _mm256_set1_epi16(1)));
    }
  }
  KNNCORE_UNROLL
  for (int i = 0; i < Count; ++i) {
    __m128i sum =
        _mm_add_epi32(_mm256_castsi256_si128(sums[i]), _mm256_extracti128_si256(sums[i], 1));
    sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
    hits[i].score = _mm_cvtsi128_si32(sum) + _mm_extract_epi32(sum, 1);
  }
#elif defined(KNNCORE_NEON)
  int32x4_t sums[Count] = {};
  for (int64_t j = 0; j < stride; j += 16) {
    const int8x16_t codes = vld1q_s8(query + j);
    KNNCORE_UNROLL
    for (int i = 0; i < Count; ++i) {
      const int8x16_t row = vld1q_s8(rows + hits[i].row * stride + j);
      const int16x8_t low = vmull_s8(vget_low_s8(row), vget_low_s8(codes));
      sums[i] = vpadalq_s16(sums[i], vmlal_high_s8(low, row, codes));
    }
  }
  for (int i = 0; i < Count; ++i) hits[i].score = vaddvq_s32(sums[i]);
#else
  for (int i = 0; i < Count; ++i) {
    const int8_t* row = rows + hits[i].row * stride;
    int32_t sum = 0;
    for (int64_t j = 0; j < stride; ++j) sum += query[j] * row[j];
    hits[i].score = sum;
  }
#endif
}

// Several rows at once, so that their cache misses overlap.
void fine_dots(const int8_t* query, const int8_t* rows, int64_t stride, Hit* hits, int64_t count) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) dot_rows<4>(query, rows, stride, hits + i);
  if (i + 2 <= count) dot_rows<2>(query, rows, stride, hits + i);
  if (count % 2) dot_rows<1>(query, rows, stride, hits + count - 1);
}

}  // namespace
}  // namespace knncore
