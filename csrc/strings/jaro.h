// Jaro's distance, and Winkler's, whose constant weighs each of the first four letters in common.
//
// Each letter of the query matches the first free equal letter of the row within a window. A match
// is crossed if the matched letters of the two strings, read in order, differ there.
#pragma once

#include "strings/panels.h"

namespace knncore {
namespace {

constexpr int kLongestPrefix = 4;

// The steps are in RapidFuzz's order, for its bits. T is double or Vec.
template <class T>
KNNCORE_INLINE T jaro_distance(T matches, T transpositions, double m, T n, T prefix,
                               double weight) {
  const T zero = {}, one = zero + 1;
  T similarity = (matches / m + matches / n + (matches - transpositions) / matches) / 3;
  similarity += similarity > 0.7 ? prefix * weight * (1 - similarity) : zero;
  return matches > 0 ? 1 - similarity : (m + n > 0 ? one : zero);
}

// For each length of the common prefix, the fewest matches with which a pair can be within `limit`.
//
// Jaro's similarity s is at most (c / m + c / n + 1) / 3 for c matches. With p letters of prefix,
// Winkler's is s, or s + p w (1 - s) if s > 0.7. 1e-9 is more than all rounding, even after the
// division by 1 - p w, since the same factor shrinks the difference that it divides.
KNNCORE_INLINE void fewest_matches(double limit, int64_t m, int64_t n, double weight,
                                   int64_t* fewest) {
  const double wanted = 1 - min(limit, 1.0) - 1e-9, scale = double(m) * n / max<int64_t>(m + n, 1);
  for (int p = 0; p <= kLongestPrefix; ++p) {
    const double plain = min(wanted, max(0.7, 1 - (1 - wanted) / (1 - p * weight)) - 1e-9);
    const double matches = (3 * plain - 1) * scale;
    fewest[p] = matches > 0 ? int64_t(matches) + 1 : 0;
  }
}

KNNCORE_INLINE int64_t jaro_window(int64_t length) { return max<int64_t>(length / 2 - 1, 0); }

class JaroDistances : public StringPanels<JaroDistances> {
 public:
  KNNCORE_NOINLINE explicit JaroDistances(Comparison& comparison)
      : StringPanels(comparison),
        weight_(job_.params.constants[0]),
        places_(job_.take<uint64_t>(alphabet_.size())) {}

  template <class Visit>
  void from(int64_t q, Visit visit) {
    const Text query = job_.query<uint32_t>(q);
    if (query.length > 64) return visit([&](Text row) { return of_long(query, row); });
    for (int64_t i = 0; i < query.length; ++i) places_[alphabet_(query[i])] |= 1ull << i;
    visit([&](Text row) { return of_short(query, row); });
    for (int64_t i = 0; i < query.length; ++i) places_[alphabet_(query[i])] = 0;
  }

  template <class T>
  KNNCORE_INLINE void ask(int64_t q, Text query, const Panel<T>& panel) {
    if (query.length > 64) return one_by_one(q, panel.rows, panel.count);
    int64_t fewest[kLongestPrefix + 1];
    fewest_matches(job_.limit(q), query.length, panel.shortest, weight_, fewest);
    if (fewest[kLongestPrefix] > min(query.length, panel.longest)) return;
    for (int v = 0; v * Panel<T>::kWidth < panel.count; ++v) measure(q, query, panel, v, fewest);
  }

 private:
  template <class T>
  KNNCORE_INLINE void measure(int64_t q, Text query, const Panel<T>& panel, int v,
                              const int64_t* fewest) {
    using V = Lanes<T>;
    using S = std::make_signed_t<T>;
    constexpr int kWidth = Panel<T>::kWidth;
    const V lengths = count_bits<T>(read<V>(panel.used + v * kWidth));
    const Lanes<S> reach =
        max(Lanes<S>(lengths >> 1) - 1, Lanes<S>{} + S(jaro_window(query.length)));
    V window = V{} + 1, free = ~V{}, matched[64];
    for (S i = 0; i < jaro_window(max(query.length, panel.longest)); ++i)
      window += (window + 1) & V(reach > i);
    for (S i = 0; i < query.length; ++i) {
      const V open = V(table_[query[i] + v]) & window & free;
      free ^= matched[i] = open & -open;
      window = window + window - V(reach > i);
    }
    const V matches = count_bits<T>(~free);
    V same = ~V{}, prefix = {}, needed = V{} + T(fewest[0]);
    for (int p = 0; p < min<int64_t>(weight_ > 0 ? kLongestPrefix : 0, query.length); ++p) {
      same &= V((V(table_[query[p] + v]) & T(1 << p)) != 0);
      prefix -= same;
      needed -= same & T(fewest[p] - fewest[p + 1]);
    }
    const V wanted = V(Lanes<S>(matches) >= Lanes<S>(needed));
    if (!any_bit(Words(wanted))) return;
    V rest = ~free, crossed = {};
    for (int64_t i = 0; i < query.length; ++i) {
      const V next = rest & -rest & V(matched[i] != 0);
      rest ^= next;
      crossed |= next & ~V(table_[query[i] + v]);
    }
    const V transpositions = count_bits<T>(crossed) >> 1;
    const int count = min(kWidth, panel.count - v * kWidth);
    const int64_t* rows = panel.rows + v * kWidth;
    if (!job_.wants_all())
      return for_lanes<T>(wanted, count, [&](int i) {
        job_.put(q, rows[i],
                 jaro_distance<double>(matches[i], transpositions[i], query.length, lengths[i],
                                       prefix[i], weight_));
      });
    // Each word of a vector gives up its lanes in turn.
    constexpr int kInWord = 8 / sizeof(T);
    for (int i = 0; i < kInWord; ++i) {
      const auto part = [&](V x) { return as_doubles(Words(x) >> 8 * sizeof(T) * i & 0xFF); };
      const Vec values = jaro_distance(part(matches), part(transpositions), query.length,
                                       part(lengths), part(prefix), weight_);
      for (int word = 0; word < kLanes && word * kInWord + i < count; ++word)
        job_.put(q, rows[word * kInWord + i], values[word]);
    }
  }

  double distance(Text query, Text row, int64_t matches, int64_t crossed) const {
    const int64_t most = min<int64_t>(min(query.length, row.length), kLongestPrefix);
    int64_t prefix = 0;
    while (prefix < most && query[prefix] == row[prefix]) ++prefix;
    return jaro_distance<double>(matches, crossed / 2, query.length, row.length, prefix, weight_);
  }

  // The matches are the same whichever string goes first, so here the query has the bits.
  KNNCORE_INLINE double of_short(Text query, Text row) const {
    const int64_t reach = jaro_window(max(query.length, row.length));
    uint64_t window = lowest_bits(reach + 1), free = ~0ull, matched[65];
    int64_t matches = 0, crossed = 0;
    for (int64_t j = 0; j < min(row.length, query.length + reach); ++j) {
      const uint64_t open = (matched[matches] = places_[alphabet_(row[j])]) & window & free;
      free ^= open & -open;
      matches += open != 0;
      window = window + window + (j < reach);
    }
    uint64_t rest = ~free;
    for (int64_t i = 0; i < matches; ++i, rest &= rest - 1) crossed += !(matched[i] & rest & -rest);
    return distance(query, row, matches, crossed);
  }

  // Each letter's places in the query form a list, whose head only moves on. Places count from 1.
  KNNCORE_NOINLINE double of_long(Text query, Text row) {
    if (!next_) {
      const int64_t longest = Comparison::longest(job_.queries);
      next_ = job_.take<int64_t>(2 * longest + 1);
      matched_ = reinterpret_cast<uint32_t*>(next_ + longest + 1);
    }
    if (!next_ || job_.stops_after(4 * query.length)) return 1;
    for (int64_t i = query.length; i > 0; --i)
      next_[i] = std::exchange(places_[alphabet_(query[i - 1])], i);
    const int64_t reach = jaro_window(max(query.length, row.length));
    int64_t matches = 0, crossed = 0;
    for (int64_t j = 1; j <= row.length; ++j) {
      uint64_t& head = places_[alphabet_(row[j - 1])];
      while (head && int64_t(head) < j - reach) head = next_[head];
      if (!head || int64_t(head) > j + reach) continue;
      matched_[matches++] = row[j - 1];
      head = std::exchange(next_[head], -1);
    }
    for (int64_t i = 0, match = 0; i < query.length; ++i) {
      if (next_[i + 1] < 0) crossed += query[i] != matched_[match++];
      places_[alphabet_(query[i])] = 0;
    }
    return distance(query, row, matches, crossed);
  }

  const double weight_;
  uint64_t* const places_;  // For each letter of the query: its bits, or the head of its list.
  int64_t* next_ = nullptr;
  uint32_t* matched_ = nullptr;  // The row's letters that have a match.
};

}  // namespace
}  // namespace knncore
