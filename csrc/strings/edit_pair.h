// Edit distances between two strings of any length. Each function is exact if the distance is at
// most its `limit`, and otherwise gives some larger number.
#pragma once

#include "strings/edit_costs.h"
#include "strings/edit_diagonals.h"
#include "strings/edit_steps.h"

namespace knncore {
namespace {

// Calls `body` with the first column of the table for this kind of edits.
template <class W, class Body>
KNNCORE_INLINE auto with_column(Edits kind, Body body) {
  return kind == Edits::LEVENSHTEIN ? body(EditColumn<W, false>{}) : body(EditColumn<W, true>{});
}

KNNCORE_INLINE int64_t length_gap(Text a, Text b) { return __builtin_llabs(a.length - b.length); }

class EditPair {
 public:
  EditPair(Comparison& comparison, const Alphabet& alphabet, Edits kind)
      : job_(comparison),
        kind_(kind),
        alphabet_(alphabet),
        places_(comparison.take<uint64_t>(2 * alphabet.size())),
        head_places_(places_ + alphabet.size()) {}

  // Calls `visit(distance)`, where `distance(row, limit)` is from `query` to that row.
  template <class Visit>
  void from(Text query, Visit visit) {
    const Text head = {query.values, min<int64_t>(query.length, 64)};
    uint64_t* places = query.length > 64 ? head_places_ : places_;
    mark(head, places);
    if (query.length > 64)
      visit([&](Text row, int64_t limit) { return of_long(query, row, limit); });
    else
      visit([&](Text row, int64_t limit) { return of_short(query, row, limit); });
    unmark(head, places);
  }

  // Returns the final distance, given the `restricted` one in which no substring is edited twice.
  // The restricted distance is never less than Damerau's, and at most twice as much.
  KNNCORE_INLINE int64_t settle(Text a, Text b, int64_t restricted, int64_t limit) {
    if (kind_ != Edits::DAMERAU || restricted <= max<int64_t>(2, length_gap(a, b)) ||
        restricted > 2 * limit)
      return restricted;
    return min(restricted, unrestricted(a, b, min(limit, restricted - 1)));
  }

  // Scratch for lines of a table, until the next call.
  template <class T>
  T* room(int64_t count) {
    if (const int64_t size = count * sizeof(T); size > room_size_)
      room_ = job_.take<char>(room_size_ = max(size, 2 * room_size_));
    return reinterpret_cast<T*>(room_);
  }

 private:
  void mark(Text pattern, uint64_t* places) {
    for (int64_t i = 0; i < pattern.length; ++i) places[alphabet_(pattern[i])] |= 1ull << i;
  }
  void unmark(Text pattern, uint64_t* places) {
    for (int64_t i = 0; i < pattern.length; ++i) places[alphabet_(pattern[i])] = 0;
  }

  KNNCORE_INLINE int64_t of_short(Text query, Text row, int64_t limit) {
    if (length_gap(query, row) > limit) return limit + 1;
    const int64_t needed = max(query.length, row.length) - limit;
    if (needed > 0 || kind_ == Edits::INDEL) {
      uint64_t unmatched = ~0ull;
      for (int64_t j = 0; j < row.length; ++j)
        unmatched = common_step(unmatched, places_[alphabet_(row[j])]);
      const int64_t common = __builtin_popcountll(~unmatched);
      if (kind_ == Edits::INDEL) return query.length + row.length - 2 * common;
      if (common < needed) return limit + 1;
    }
    const auto restricted = [&](auto column) __attribute__((always_inline)) {
      for (int64_t j = 0; j < row.length; ++j) column.step(places_[alphabet_(row[j])]);
      const uint64_t used = lowest_bits(query.length);
      return row.length + __builtin_popcountll(column.vp & used) -
             __builtin_popcountll(column.vn & used);
    };
    return settle(query, row, with_column<uint64_t>(kind_, restricted), limit);
  }

  // Whether the start of the table already passes `limit` on the last cell's diagonal, along which
  // cells never fall. Unrelated strings cost little more than that.
  bool starts_beyond(Text query, Text row, int64_t limit) {
    const int64_t skew = row.length - query.length;
    return limit < 48 && with_column<uint64_t>(
                             kind_,
                             [&](auto column) __attribute__((always_inline)) {
                               for (int64_t j = 1; j - skew <= 64; ++j) {
                                 column.step(head_places_[alphabet_(row[j - 1])]);
                                 if (j % 8 || j <= skew) continue;
                                 const uint64_t above = lowest_bits(j - skew);
                                 const int rise = __builtin_popcountll(column.vp & above) -
                                                  __builtin_popcountll(column.vn & above);
                                 if (j + rise > limit) return true;
                               }
                               return false;
                             });
  }

  int64_t of_long(Text a, Text b, int64_t limit) {
    if (length_gap(a, b) > limit ||
        starts_beyond(a, b, kind_ == Edits::DAMERAU ? 2 * limit : limit))
      return limit + 1;
    for (; a.length && b.length && a[0] == b[0]; --a.length, --b.length) ++a.values, ++b.values;
    while (a.length && b.length && a[a.length - 1] == b[b.length - 1]) --a.length, --b.length;
    if (a.length == 0 || b.length == 0) return a.length + b.length;
    if (kind_ == Edits::INDEL) {
      int64_t band = length_gap(a, b) + 128;
      for (; 8 * band < min(limit, a.length + b.length); band *= 4)
        if (const int64_t found = indels_in_stripes(a, b, band); found <= band) return found;
      return indels_in_stripes(a, b, limit);
    }
    const int64_t widest =
        min(kind_ == Edits::DAMERAU ? 2 * limit : limit, max(a.length, b.length));
    const int64_t few = min(widest, min(a.length / 64 + 4, kMostByDiagonals));
    if (const int64_t found = by_diagonals(a, b, few, kind_ != Edits::LEVENSHTEIN); found <= few)
      return settle(a, b, found, limit);
    if (few == widest || job_.stops_after(few * (few + a.length / 8)))
      return max(limit, widest) + 1;
    // A band that is too narrow fails early, so long similar strings cost little.
    int64_t band = length_gap(a, b) + 64;
    for (; 8 * band < widest; band *= 4)
      if (const int64_t found = in_stripes(a, b, band); found <= band)
        return settle(a, b, found, limit);
    const int64_t found = in_stripes(a, b, widest);
    return found > widest ? max(limit, widest) + 1 : settle(a, b, found, limit);
  }

  // Takes 64 letters of `a` at a time across `b`. A path of at most `limit` edits keeps within that
  // of the first cell's diagonal and of the last's. Cells outside are taken to count up from those
  // inside, which overstates them and leaves that path as it is.
  int64_t in_stripes(Text a, Text b, int64_t limit) {
    enum : uint8_t { RISES = 1, FALLS = 2, SWAPPABLE = 4 };
    uint8_t* carries = room<uint8_t>(b.length);
    if (!carries) return limit + 1;
    const auto rise_over = [&](int64_t first, int64_t end) {
      int64_t rise = 0;
      for (int64_t j = first; j < end; ++j) rise += (carries[j] & RISES) - (carries[j] >> 1 & 1);
      return rise;
    };
    const int64_t skew = b.length - a.length, slack = (limit - length_gap(a, b)) / 2 + 2;
    int64_t first = 0, end = 0, corner = 0;  // `corner` is the cell left of `first`.
    for (int64_t top = 0;; top += 64) {
      const Text stripe = {a.values + top, min<int64_t>(64, a.length - top)};
      const int64_t bottom = top + stripe.length;
      const int64_t start = max<int64_t>(top + min<int64_t>(skew, 0) - slack, 0);
      corner += rise_over(first, start) + stripe.length;
      first = start;
      for (; end < min(bottom + max<int64_t>(skew, 0) + slack, b.length); ++end)
        carries[end] = RISES;
      mark(stripe, places_);
      const int last = stripe.length - 1;
      with_column<uint64_t>(kind_, [&](auto column) __attribute__((always_inline)) {
        for (int64_t j = first; j < end; ++j) {
          const uint64_t in = carries[j];
          column.step(places_[alphabet_(b[j])], in & RISES, in >> 1 & 1, in >> 2);
          carries[j] = (column.hp >> last & 1) * RISES + (column.hn >> last & 1) * FALLS +
                       (column.swappable >> last & 1) * SWAPPABLE;
        }
      });
      unmark(stripe, places_);
      // Cells never fall along a diagonal, so this one bounds the last.
      const int64_t on_diagonal = corner + rise_over(first, bottom + skew);
      if (bottom == a.length) return on_diagonal;
      if ((bottom + skew >= 0 && on_diagonal > limit) || job_.stops_after(4 * (end - first)))
        return limit + 1;
    }
  }

  // Likewise for a common subsequence. Letters outside the band are taken to match nothing.
  int64_t indels_in_stripes(Text a, Text b, int64_t limit) {
    uint8_t* carries = room<uint8_t>(b.length);
    if (!carries) return limit + 1;
    memset(carries, 0, b.length);
    const int64_t skew = b.length - a.length, slack = (limit - length_gap(a, b)) / 2 + 1;
    int64_t common = 0;
    for (int64_t top = 0; top < a.length; top += 64) {
      const Text stripe = {a.values + top, min<int64_t>(64, a.length - top)};
      const int64_t first = max<int64_t>(top + min<int64_t>(skew, 0) - slack, 0);
      const int64_t end = min(top + stripe.length + max<int64_t>(skew, 0) + slack, b.length);
      uint64_t unmatched = ~0ull;
      mark(stripe, places_);
      for (int64_t j = first; j < end; ++j) {
        const uint64_t matched = unmatched & places_[alphabet_(b[j])];
        const unsigned __int128 sum = (unsigned __int128)unmatched + matched + carries[j];
        carries[j] = sum >> 64;
        unmatched = uint64_t(sum) | (unmatched - matched);
      }
      unmark(stripe, places_);
      common += __builtin_popcountll(~unmatched);
      // The letters of `a` so far that have no partner are deleted, and as many more are inserted.
      if (2 * (top + stripe.length - common) + skew > limit || job_.stops_after(2 * (end - first)))
        return limit + 1;
    }
    return a.length + b.length - 2 * common;
  }

  // Lowrance and Wagner's recurrence, in a band. Of the letters between a swapped pair, it pays to
  // delete those of one string only (Zhao and Sahni, 2019), so three lines of the table are enough.
  KNNCORE_NOINLINE int64_t unrestricted(Text a, Text b, int64_t limit) {
    constexpr int64_t kFar = INT64_MAX / 4;
    const int64_t size = b.length + 2, band = limit + 1;
    int64_t* lines = room<int64_t>(4 * size);
    if (!lines) return limit + 1;
    for (int64_t j = 0; j < 4 * size; ++j) lines[j] = kFar;
    // For each column j whose latest match is in line k: the cell (k - 1, j - 2), less k.
    int64_t* down_swaps = lines + 3 * size;
    int64_t *older = lines + 1, *above = older + size, *line = above + size;
    for (int64_t j = 0; j <= b.length; ++j) above[j] = j;
    for (int64_t i = 1; i <= a.length; ++i) {
      const int64_t first = max<int64_t>(i - band, 1), last = min(i + band, b.length);
      int64_t across_swap = kFar, least = line[first - 1] = first == 1 ? i : kFar;
      // -1 is no letter.
      const int64_t letter = a[i - 1], letter_above = i > 1 ? int64_t(a[i - 2]) : -1;
      int64_t cell = least, letter_left = first > 1 ? int64_t(b[first - 2]) : -1;
      for (int64_t j = first; j <= last; ++j) {
        const int64_t other = b[j - 1];
        cell = min(min(cell, above[j]) + 1, above[j - 1] + (letter != other));
        if (letter == other) {
          down_swaps[j] = above[j - 2] - i;
          across_swap = older[j - 1] - j;
        } else {
          if (letter == letter_left) cell = min(cell, down_swaps[j] + i);
          if (letter_above == other) cell = min(cell, across_swap + j);
        }
        least = min(least, line[j] = cell);
        letter_left = other;
      }
      if (least > limit || job_.stops_after(2 * (last - first))) return limit + 1;
      older = std::exchange(above, std::exchange(line, older));
    }
    return above[b.length];
  }

  Comparison& job_;
  const Edits kind_;
  const Alphabet& alphabet_;
  uint64_t* const places_;       // Of each letter in the pattern.
  uint64_t* const head_places_;  // Likewise in the first 64 letters of a long query.
  char* room_ = nullptr;
  int64_t room_size_ = 0;
};

}  // namespace
}  // namespace knncore
