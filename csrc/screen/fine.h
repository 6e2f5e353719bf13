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

#if KNNCORE_VECTOR_BYTES > 16
// The instructions want one side unsigned. With VNNI the query gains 128, and `excess` gets what
// that adds. Otherwise the row's signs move to the query. Only a row can hold -128, and
// 2 * 128 * 127 does not saturate.
template <bool Vnni, class Bytes>
KNNCORE_INLINE void add_byte_products(Bytes& sum, Bytes& excess, Bytes query, Bytes row) {
  if constexpr (Vnni) {
    const Bytes offset = Bytes(Words{} + 0x8080808080808080);
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(query ^ offset), "v"(row));
    asm("vpdpbusd %2, %1, %0" : "+v"(excess) : "v"(offset), "v"(row));
  } else {
#if KNNCORE_VECTOR_BYTES == 64
    query = _mm512_mask_sub_epi8(query, _mm512_movepi8_mask(row), Bytes{}, query);
#else
    query = _mm256_sign_epi8(query, row);
#endif
    const Bytes pairs = KNNCORE_MM(maddubs_epi16)(KNNCORE_MM(abs_epi8)(row), query);
    sum = KNNCORE_MM(add_epi32)(sum, KNNCORE_MM(madd_epi16)(pairs, KNNCORE_MM(set1_epi16)(1)));
  }
}
#endif

// `next` are the rows to come, which are fetched meanwhile.
template <bool Vnni, int Count>
KNNCORE_INLINE void dot_rows(const int8_t* query, const int8_t* rows, int64_t stride, Hit* hits,
                             const Hit* next) {
#if KNNCORE_VECTOR_BYTES > 16
  using Bytes = Lanes<long long>;
  Bytes sums[Count] = {}, excess[Count] = {};
  const int8_t *row[Count], *ahead[Count];
  KNNCORE_UNROLL
  for (int i = 0; i < Count; ++i)
    row[i] = rows + hits[i].row * stride, ahead[i] = rows + next[i].row * stride;
  for (int64_t j = 0; j < stride; j += sizeof(Bytes)) {
    const Bytes codes = read<Bytes>(query + j);
    KNNCORE_UNROLL
    for (int i = 0; i < Count; ++i) {
      __builtin_prefetch(ahead[i] + j);
      add_byte_products<Vnni>(sums[i], excess[i], codes, read<Bytes>(row[i] + j));
    }
  }
  KNNCORE_UNROLL
  for (int i = 0; i < Count; ++i) {
    const Lanes<int32_t> lanes = Lanes<int32_t>(sums[i]) - Lanes<int32_t>(excess[i]);
    const Vec folded = Vec(lanes);
    const auto add = [](Vec a, Vec b) { return Vec(Lanes<int32_t>(a) + Lanes<int32_t>(b)); };
    const Lanes<int32_t> pair = Lanes<int32_t>(fold_lanes<1>(&folded, add));
    hits[i].score = pair[0] + pair[1];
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

// Several rows at once, so that their cache misses overlap. Each is read up to a multiple of
// kFineUnit bytes, whatever the stride; the query is zero there.
template <bool Vnni>
void fine_dots(const int8_t* query, const int8_t* rows, int64_t stride, Hit* hits, int64_t count) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4)
    dot_rows<Vnni, 4>(query, rows, stride, hits + i, hits + min(i + 4, count - 4));
  if (i + 2 <= count) dot_rows<Vnni, 2>(query, rows, stride, hits + i, hits + count - 2);
  if (count % 2) dot_rows<Vnni, 1>(query, rows, stride, hits + count - 1, hits + count - 1);
}

}  // namespace
}  // namespace knncore
