// Sorts a few entries by counting those that come before each. No branch depends on a key.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

template <bool Ties>
KNNCORE_INLINE void count_before(const double* keys, const int64_t* ids, int64_t count,
                                 int64_t* ranks) {
  constexpr int kVecs = 2;
  for (int64_t first = 0; first < count; first += kVecs * kLanes) {
    Mask before[kVecs] = {};
    for (int64_t j = 0; j < count; ++j) {
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        const Vec own = load(keys + first + v * kLanes);
        before[v] -= keys[j] < own;
        if (Ties) before[v] -= (keys[j] == own) & (ids[j] < read<Mask>(ids + first + v * kLanes));
      }
    }
    KNNCORE_UNROLL
    for (int v = 0; v < kVecs; ++v) write(ranks + first + v * kLanes, before[v]);
  }
}

void sort_few(KeyAndId* entries, int64_t count) {
  double keys[kMostRanked + 2 * kLanes];
  int64_t ids[kMostRanked + 2 * kLanes], ranks[kMostRanked + 2 * kLanes], total = 0;
  for (int64_t i = 0; i < count; ++i) keys[i] = entries[i].key, ids[i] = entries[i].id;
  for (int i = 0; i < 2 * kLanes; ++i) keys[count + i] = ids[count + i] = 0;
  // Equal keys share a rank, which shows in the total.
  if (keys[0] != keys[1]) {
    count_before<false>(keys, ids, count, ranks);
    for (int64_t i = 0; i < count; ++i) total += ranks[i];
  }
  if (total != count * (count - 1) / 2) {
    count_before<true>(keys, ids, count, ranks);
    uint8_t copies[kMostRanked] = {};
    for (int64_t i = 0; i < count; ++i) ranks[i] += copies[ranks[i]]++;
  }
  for (int64_t i = 0; i < count; ++i) entries[ranks[i]] = {keys[i], ids[i]};
}

}  // namespace
}  // namespace knncore
