// Few edits between long strings, by following each diagonal of the table as far as it goes with so
// many (Ukkonen, 1985). Equal letters are skipped a vector at a time.
#pragma once

#include "strings/alphabet.h"

namespace knncore {
namespace {

constexpr int64_t kMostByDiagonals = 64;

KNNCORE_INLINE int64_t common_prefix(const uint32_t* a, const uint32_t* b, int64_t most) {
  int64_t i = 0;
  if (most == 0 || *a != *b) return 0;
  while (i + 2 * kLanes <= most && !any_bit(read<Words>(a + i) ^ read<Words>(b + i)))
    i += 2 * kLanes;
  while (i < most && a[i] == b[i]) ++i;
  return i;
}

// The distance if it is at most `limit`, which is at most kMostByDiagonals; otherwise limit + 1.
KNNCORE_NOINLINE int64_t by_diagonals(Text a, Text b, int64_t limit, bool swaps) {
  const int64_t skew = b.length - a.length;
  // For each diagonal d, the greatest i whose cell (i, i + d) has been reached.
  int64_t room[2 * kMostByDiagonals + 3], *reached = room + kMostByDiagonals + 1;
  for (int64_t d = -limit - 1; d <= limit + 1; ++d) reached[d] = d ? INT64_MIN / 2 : -1;
  for (int64_t edits = 0; edits <= limit; ++edits) {
    // From the others, the edits that are left cannot lead to the last cell.
    const int64_t low = max(max(-edits, -a.length), skew - (limit - edits));
    const int64_t high = min(min(edits, b.length), skew + (limit - edits));
    if (low > high) break;
    for (int64_t d = low, left = reached[d - 1]; d <= high; ++d) {
      const int64_t last = min(a.length, b.length - d), before = reached[d];
      const bool swapped = swaps && before >= 0 && before + 2 <= last &&
                           a[before] == b[before + d + 1] && a[before + 1] == b[before + d];
      const int64_t i = min(max(max(before + 1 + swapped, left), reached[d + 1] + 1), last);
      left = before;
      reached[d] = i + common_prefix(a.values + i, b.values + i + d, last - i);
    }
    if (low <= skew && skew <= high && reached[skew] == a.length) return edits;
  }
  return limit + 1;
}

}  // namespace
}  // namespace knncore
