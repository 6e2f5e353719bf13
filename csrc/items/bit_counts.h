// Population counts of one query with a block of rows that are read in place.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

constexpr int kCountedRows = 32;

enum class Bitwise { ROW, AND, XOR };

template <Bitwise How, class T>
KNNCORE_INLINE T combined(const uint64_t* query, const void* row, int64_t word) {
  const T q = read<T>(query + word), x = read<T>(static_cast<const char*>(row) + 8 * word);
  return How == Bitwise::ROW ? x : How == Bitwise::AND ? q & x : q ^ x;
}

// A table gives 4 more than the bits of each low half-byte, and 4 less those of each high one.
// Summing their differences counts each word (Muła, Kurz and Lemire, 2018).
KNNCORE_INLINE Words count_in_words(Words x) {
#if KNNCORE_VECTOR_BYTES > 16
  constexpr uint64_t kHalves = 0x0F0F0F0F0F0F0F0F, kFours = 0x0404040404040404;
  Words bits;
  KNNCORE_UNROLL
  for (int i = 0; i < kLanes; ++i) bits[i] = i % 2 ? 0x0403030203020201 : 0x0302020102010100;
  using Raw = Lanes<long long>;
  const Raw more = KNNCORE_MM(shuffle_epi8)(Raw(kFours + bits), Raw(x & kHalves));
  const Raw less = KNNCORE_MM(shuffle_epi8)(Raw(kFours - bits), Raw(x >> 4 & kHalves));
  return Words(KNNCORE_MM(sad_epu8)(more, less));
#else
  return Words{uint64_t(__builtin_popcountll(x[0])), uint64_t(__builtin_popcountll(x[1]))};
#endif
}

template <Bitwise How>
KNNCORE_NOINLINE void count_block(const uint64_t* query, const void* const* rows, int64_t words,
                                  double* counts) {
  const int64_t whole = words / kLanes * kLanes;
  for (int first = 0; first < kCountedRows; first += kLanes) {
    Words sums[kLanes] = {};
    for (int64_t w = 0; w < whole; w += kLanes) {
      KNNCORE_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        __builtin_prefetch(static_cast<const char*>(rows[first + i]) + 8 * w + 4096);
        sums[i] += count_in_words(combined<How, Words>(query, rows[first + i], w));
      }
    }
    Vec partial[kLanes];
    KNNCORE_UNROLL
    for (int i = 0; i < kLanes; ++i) partial[i] = Vec(sums[i]);
    const auto add = [](Vec a, Vec b) { return Vec(Words(a) + Words(b)); };
    Words totals = whole ? Words(fold_lanes<kLanes>(partial, add)) : Words{};
    if (whole < words) {
      Words rest;
      KNNCORE_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        uint64_t count = 0;
        for (int64_t w = whole; w < words; ++w)
          count += __builtin_popcountll(combined<How, uint64_t>(query, rows[first + i], w));
        rest[i] = count;
      }
      totals += rest;
    }
    write(counts + first, as_doubles(totals));
  }
}

}  // namespace
}  // namespace knncore
