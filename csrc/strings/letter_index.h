// Rules strings out by the bitmaps of a letter index, with one bit of a vector for each string.
//
// The bitmaps know a letter only by its class. Taking unequal letters for equal can only lower a
// number of edits, and raise a bound on matches. So no string within reach is lost.
#pragma once

#include "items/bit_slices.h"
#include "strings/edit_costs.h"
#include "strings/jaro.h"

namespace knncore {
namespace {

// Lists the strings of these bits that are new. False if there is no room.
KNNCORE_NOINLINE bool list_new(LetterSearch* search, const SameLength& strings, int64_t word,
                               Words found) {
  for (int lane = 0; lane < kLanes && 64 * word < strings.count; ++lane, ++word) {
    uint64_t& seen = search->seen[strings.first / 64 + word];
    uint64_t bits = found[lane] & ~seen & lowest_bits(strings.count - 64 * word);
    if (search->count + __builtin_popcountll(bits) > search->room) return false;
    for (seen |= bits; bits; bits &= bits - 1)
      search->slots[search->count++] = strings.first + 64 * word + __builtin_ctzll(bits);
  }
  return true;
}

KNNCORE_INLINE const uint64_t* bitmap_of(const SameLength& strings, int64_t kind, uint32_t letter) {
  return strings.bitmaps + (kind * kLetterClasses + letter % kLetterClasses) * strings.n_words;
}

// ---- Edits ----

constexpr int kMostIndexedEdits = 3;

// Wu and Manber's (1992) automaton, for strings that are `Skew` letters longer than the query.
// After i letters of the query, alive[e][d] has the strings whose first i + d letters can be
// reached with e edits. Only the states from which the ends can still be reached exist.
//
// A swap takes two letters of each string, and checks only that the query's first is the other's
// second. One of Damerau's, with letters between, is such a swap after the insertions and before
// the deletions.
template <int Most, int Skew, bool Swaps>
class EditAutomaton {
  static constexpr int kDiagonals = 2 * Most + 1;
  using States = Words[Most + 1][kDiagonals + 2];

  static constexpr int magnitude(int x) { return x < 0 ? -x : x; }
  static constexpr bool exists(int e, int d) {
    return magnitude(d) <= e && e + magnitude(Skew - d) <= Most;
  }

  template <class Visit>
  static KNNCORE_INLINE void for_states(Visit visit) {
    KNNCORE_UNROLL
    for (int e = 0; e <= Most; ++e) {
      KNNCORE_UNROLL
      for (int d = -Most; d <= Most; ++d)
        if (exists(e, d)) visit(e, d, d + Most + 1);
    }
  }

  static KNNCORE_INLINE Words run(const uint64_t* (*bitmaps)[kDiagonals], int64_t m, int64_t word) {
    States alive = {}, swapping = {};
    for_states([&](int e, int d, int at) { alive[e][at] = d == e ? ~Words{} : Words{}; });
    for (int64_t i = 0; i < m; ++i) {
      const auto equal = [&](int d) { return read<Words>(bitmaps[i][d + Most] + word); };
      States next = {};
      Words any = {};
      for_states([&](int e, int d, int at) __attribute__((always_inline)) {
        Words state = alive[e][at] & equal(d);
        if (e > 0) state |= alive[e - 1][at] | alive[e - 1][at + 1] | next[e - 1][at - 1];
        if (Swaps && exists(e - 1, d)) {
          state |= swapping[e][at];
          swapping[e][at] = alive[e - 1][at] & equal(d + 1);
        }
        any |= next[e][at] = state;
      });
      for_states([&](int e, int, int at) { alive[e][at] = next[e][at]; });
      if (i > 2 * Most && !any_bit(any)) return Words{};
    }
    Words found = {};
    for_states([&](int e, int d, int at) { found |= d == Skew ? alive[e][at] : Words{}; });
    return found;
  }

 public:
  static KNNCORE_NOINLINE bool list(LetterSearch* search) {
    const int64_t m = search->length, n = m + Skew;
    const SameLength strings = search->by_length[n];
    // A path that leaves the string never ends, so any bitmap will do there.
    const uint64_t* bitmaps[kLongestIndexed + Most][kDiagonals];
    for (int64_t i = 0; i < m; ++i)
      for (int d = -Most; d <= Most; ++d)
        bitmaps[i][d + Most] = bitmap_of(
            strings, min(kLetterRepeats + i + d, kLetterRepeats + n - 1), search->query[i]);
    for (int64_t word = 0; 64 * word < strings.count; word += kLanes)
      if (const Words found = run(bitmaps, m, word);
          any_bit(found) && !list_new(search, strings, word, found))
        return false;
    return true;
  }
};
static_assert(kMostIndexedEdits <= kLetterRepeats,
              "Diagonals before a string's start need bitmaps.");

template <bool Swaps, int Most = 0, int Skew = 0>
bool list_within(LetterSearch* search, int64_t most, int64_t skew) {
  if (most == Most && skew == Skew)
    return EditAutomaton < Most, Skew, Swaps && Most > ::list(search);
  if constexpr (Skew < Most) return list_within<Swaps, Most, Skew + 1>(search, most, skew);
  if constexpr (Most < kMostIndexedEdits)
    return list_within<Swaps, Most + 1, -Most - 1>(search, most, skew);
  return true;
}

template <Edits Kind>
bool list_by_edits(const Params* params, LetterSearch* search) {
  const EditCosts costs(*params, Kind);
  const int64_t m = search->length;
  const double step = costs.of_one_edit(m);
  if (step == 0) return false;
  search->reach = min(search->limit, search->round * step);
  for (int64_t n = 0; n <= kLongestIndexed; ++n) {
    if (search->by_length[n].count == 0) continue;
    const int64_t most = min(costs.most_edits(search->reach, m, n), m + n);
    if (most < __builtin_llabs(n - m)) continue;
    constexpr bool kSwaps = Kind == Edits::OSA || Kind == Edits::DAMERAU;
    if (most > kMostIndexedEdits || !list_within<kSwaps>(search, most, n - m)) return false;
  }
  return true;
}

// ---- Jaro ----

KNNCORE_INLINE Words at_least(const Counts& counts, int levels, int64_t least) {
  Words below = {};
  for (int level = 0; level < levels; ++level)
    below = (least >> level & 1) ? below | ~counts.bits[level] : below & ~counts.bits[level];
  return ~below;
}

// The r-th letter of a class in the query counts if the string has r of that class, or as many as
// the index tells apart. No pair has more matches than that.
bool list_by_matches(const Params* params, LetterSearch* search) {
  const int64_t m = search->length;
  if (m > kLongestIndexed) return false;
  search->reach = min(search->limit, 0.04 * (search->round + 1));
  const int levels = 64 - __builtin_clzll(m + kColumnGroup);
  const int64_t padded = round_up(m, kColumnGroup);
  int repeats[kLetterClasses] = {}, kinds[kLongestIndexed];
  for (int64_t i = 0; i < m; ++i)
    kinds[i] = min(repeats[search->query[i] % kLetterClasses]++, kLetterRepeats - 1);
  for (int64_t n = 0; n <= kLongestIndexed; ++n) {
    const SameLength strings = search->by_length[n];
    if (strings.count == 0) continue;
    int64_t fewest[kLongestPrefix + 1];
    fewest_matches(search->reach, m, n, params->constants[0], fewest);
    const int64_t longest_prefix = min<int64_t>(min(m, n), kLongestPrefix);
    if (fewest[longest_prefix] > min(m, n)) continue;
    uint32_t offsets[kLongestIndexed];
    for (int64_t i = 0; i < padded; ++i)  // The bitmap after the last is empty.
      offsets[i] = 8 * ((i < m ? bitmap_of(strings, kinds[i], search->query[i])
                               : bitmap_of(strings, kLetterRepeats + n, 0)) -
                        strings.bitmaps);
    for (int64_t word = 0; 64 * word < strings.count; word += kLanes) {
      Words same = ~Words{}, found = {};
      Counts counts;
      bool is_counted = false;
      for (int p = 0; any_bit(same); ++p) {
        if (fewest[p] <= min(m, n)) {
          if (!std::exchange(is_counted, true))
            count_columns(reinterpret_cast<const Words*>(strings.bitmaps + word), offsets, padded,
                          levels, &counts);
          found |= same & at_least(counts, levels, fewest[p]);
        }
        if (p == longest_prefix || fewest[p] == fewest[longest_prefix]) break;
        same &= read<Words>(bitmap_of(strings, kLetterRepeats + p, search->query[p]) + word);
      }
      if (any_bit(found) && !list_new(search, strings, word, found)) return false;
    }
  }
  return true;
}

}  // namespace
}  // namespace knncore
