// One column of the edit distance table, with a bit for each letter of the pattern. W is a word, or
// a vector with a pattern in each lane. `eq` marks where the pattern has the text's next letter.
#pragma once

#include "simd/simd.h"

namespace knncore {
namespace {

// Myers (1999), with Hyyrö's (2003) swaps and notation: vp and vn mark the cells that are one more
// and one less than the cell above, hp and hn than the cell to the left, and d0 those equal to the
// diagonal.
template <class W, bool Swaps>
struct EditColumn {
  W vp = ~W{}, vn = {}, hp = {}, hn = {}, d0 = {}, last_eq = {}, swappable = {};

  // The three carries come from the pattern's earlier letters; above the first, cells count up.
  KNNCORE_INLINE void step(W eq, W hp_in = W{} + 1, W hn_in = W{}, W swappable_in = W{}) {
    const W x = eq | hn_in;
    W diagonal = (((x & vp) + vp) ^ vp) | x | vn;
    if constexpr (Swaps) {
      swappable = ~d0 & eq;
      diagonal |= ((swappable + swappable) | swappable_in) & last_eq;
      last_eq = eq;
    }
    d0 = diagonal;
    hp = vn | ~(d0 | vp);
    hn = d0 & vp;
    const W hp_below = (hp + hp) | hp_in, hn_below = (hn + hn) | hn_in;
    vp = hn_below | ~(d0 | hp_below);
    vn = hp_below & d0;
  }
};

// Hyyrö (2004): starting from all ones, the zeros count the longest common subsequence. An edit or
// a swap costs a common subsequence at most one letter, so every edit distance is at least the
// longer length less that count. This takes a quarter of the operations.
template <class W>
KNNCORE_INLINE W common_step(W unmatched, W eq) {
  const W matched = unmatched & eq;
  return (unmatched + matched) | (unmatched - matched);
}

KNNCORE_INLINE uint64_t lowest_bits(int64_t count) {
  return count < 64 ? (1ull << count) - 1 : ~0ull;
}

}  // namespace
}  // namespace knncore
