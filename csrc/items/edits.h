// Edit distances from many queries to many rows.
//
// Rows of up to 64 letters are sorted by length and put into panels, one to a lane, in lanes as
// narrow as they allow. A query skips a panel by its lengths, or else by its common subsequences,
// and only then is the distance computed. Longer rows, and a few queries, go pair by pair.
#pragma once

#include "items/edit_pair.h"

namespace knncore {
namespace {

template <class T>
KNNCORE_INLINE Lanes<T> count_bits(Lanes<T> lanes) {
  constexpr uint64_t kBytes = 0x0101010101010101;
  Words x = Words(lanes);
  x -= (x >> 1) & (0x55 * kBytes);
  x = (x & (0x33 * kBytes)) + ((x >> 2) & (0x33 * kBytes));
  Lanes<T> counts = Lanes<T>((x + (x >> 4)) & (0x0F * kBytes));
  KNNCORE_UNROLL
  for (unsigned shift = 8; shift < 8 * sizeof(T); shift *= 2) counts += counts >> shift;
  return counts & 0xFF;
}

class EditDistances {
  static constexpr int kVecs = 4;  // In a panel: enough to hide the latency of a step.
  static constexpr int kLong = 65;

 public:
  KNNCORE_NOINLINE EditDistances(Comparison& comparison, Edits kind)
      : job_(comparison), kind_(kind), alphabet_(comparison), pair_(comparison, alphabet_, kind) {}

  void run() {
    if (job_.queries.count < 4 || job_.rows.count < 16)
      return pair_by_pair(nullptr, job_.rows.count);
    // Keys are written all over a block's part of the matrix, which should stay in cache.
    const int64_t block = min<int64_t>(job_.wants_all() ? 1024 : 8192, job_.rows.count);
    int64_t* order = job_.take<int64_t>(block);
    table_ = job_.take<Words>(alphabet_.size() * kVecs);
    letters_ = job_.take<uint32_t>(Comparison::total_length(job_.queries));
    starts_ = job_.take<int64_t>(job_.queries.count + 1);
    if (job_.lacks_memory()) return;
    for (int64_t q = 0; q < job_.queries.count; ++q) {
      const Text query = job_.query<uint32_t>(q);
      starts_[q + 1] = starts_[q] + query.length;
      for (int64_t i = 0; i < query.length; ++i)
        letters_[starts_[q] + i] = kVecs * alphabet_(query[i]);
    }
    // The first block is small, so that the others start with useful limits.
    int64_t count = min<int64_t>(block, 1024);
    for (int64_t first = 0; first < job_.rows.count && !job_.stops_after(0);
         first += count, count = block)
      meet_block(first, min(count, job_.rows.count - first), order);
  }

 private:
  int64_t limit_of(int64_t q) const { return int64_t(min(job_.limit(q), 0x1p60)); }

  // Takes the listed rows, or the first `count` if there is no list.
  void pair_by_pair(const int64_t* listed, int64_t count) {
    for (int64_t q = 0; q < job_.queries.count && count; ++q)
      pair_.from(job_.query<uint32_t>(q), [&](auto distance) {
        for (int64_t i = 0; i < count; ++i) {
          const int64_t index = listed ? listed[i] : i;
          const Text row = job_.row<uint32_t>(index);
          if (job_.stops_after(row.length + 4)) return;
          if (listed && i + 2 < count)  // Long rows lie far apart, and most fail in their head.
            prefetch(job_.row<uint32_t>(listed[i + 2]).values, 64 * sizeof(uint32_t));
          job_.put(q, index, distance(row, limit_of(q)));
        }
      });
  }

  void meet_block(int64_t first, int64_t count, int64_t* order) {
    const auto length_at = [&](int64_t i) {
      return min<int64_t>(job_.row<uint32_t>(i).length, kLong);
    };
    int64_t ends[kLong + 2] = {};
    for (int64_t i = first; i < first + count; ++i) ++ends[length_at(i) + 1];
    for (int length = 1; length <= kLong; ++length) ends[length] += ends[length - 1];
    for (int64_t i = first; i < first + count; ++i) order[ends[length_at(i)]++] = i;
    in_panels<uint8_t>(order, order + ends[8]);
    in_panels<uint16_t>(order + ends[8], order + ends[16]);
    in_panels<uint32_t>(order + ends[16], order + ends[32]);
    in_panels<uint64_t>(order + ends[32], order + ends[64]);
    pair_by_pair(order + ends[64], count - ends[64]);
  }

  template <class T>
  void in_panels(const int64_t* rows, const int64_t* end) {
    constexpr int kRows = kVecs * sizeof(Words) / sizeof(T);
    for (; rows < end && !job_.stops_after(0); rows += kRows) {
      const int count = min<int64_t>(kRows, end - rows);
      Panel<T> panel = {rows,
                        count,
                        job_.row<uint32_t>(rows[0]).length,
                        job_.row<uint32_t>(rows[count - 1]).length,
                        {}};
      for (int lane = 0; lane < count; ++lane) {
        const Text row = job_.row<uint32_t>(rows[lane]);
        panel.used[lane] = lowest_bits(row.length);
        for (int i = 0; i < row.length; ++i) {
          char* cell =
              reinterpret_cast<char*>(table_ + kVecs * alphabet_(row[i])) + lane * sizeof(T);
          write<T>(cell, read<T>(cell) | T(1) << i);
        }
      }
      for (int64_t q = 0; q < job_.queries.count; ++q)
        if (!job_.stops_after(2 * (starts_[q + 1] - starts_[q]) + 8)) ask(q, panel);
      clear_table(rows, count, panel.longest);
    }
  }

  void clear_table(const int64_t* rows, int count, int64_t longest) {
    if (alphabet_.size() < count * longest) {
      memset(table_, 0, alphabet_.size() * kVecs * sizeof(Words));
      return;
    }
    for (int lane = 0; lane < count; ++lane) {
      const Text row = job_.row<uint32_t>(rows[lane]);
      for (int i = 0; i < row.length; ++i)
        memset(table_ + kVecs * alphabet_(row[i]), 0, kVecs * sizeof(Words));
    }
  }

  template <class T>
  struct Panel {
    const int64_t* rows;
    int count;
    int64_t shortest, longest;
    T used[kVecs * sizeof(Words) / sizeof(T)];  // A bit for each letter of each row.
  };

  template <class T>
  KNNCORE_INLINE void ask(int64_t q, const Panel<T>& panel) {
    using V = Lanes<T>;
    const Text query = {letters_ + starts_[q], starts_[q + 1] - starts_[q]};
    const int64_t limit = limit_of(q), needed = max(query.length, panel.shortest) - limit;
    if (needed > min(query.length, panel.longest)) return;
    V unmatched[kVecs], wanted[kVecs], any = {};
    KNNCORE_UNROLL
    for (int v = 0; v < kVecs; ++v) unmatched[v] = ~V{};
    for (int64_t i = 0; i < (needed > 0 ? query.length : 0); ++i) {
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v)
        unmatched[v] = common_step(unmatched[v], V(table_[query[i] + v]));
    }
    using Signed = std::make_signed_t<T>;
    const Signed too_few = max<int64_t>(needed, 0) - 1;
    KNNCORE_UNROLL
    for (int v = 0; v < kVecs; ++v)
      any |= wanted[v] = V(Lanes<Signed>(count_bits<T>(~unmatched[v])) > too_few);
    if (!any_bit(Words(any))) return;
    for (int v = 0; v < kVecs; ++v)
      if (any_bit(Words(wanted[v]))) measure(q, query, panel, v, wanted[v]);
  }

  template <class T>
  void measure(int64_t q, Text query, const Panel<T>& panel, int v, Lanes<T> wanted) {
    using V = Lanes<T>;
    using Signed = std::make_signed_t<T>;
    constexpr int kWidth = sizeof(V) / sizeof(T), kInWord = 8 / sizeof(T);
    const V used = read<V>(panel.used + v * kWidth);
    const auto rise = with_column<V>(
        kind_, [&](auto column) __attribute__((always_inline)) {
          for (int64_t i = 0; i < query.length; ++i) column.step(V(table_[query[i] + v]));
          return Lanes<Signed>(count_bits<T>(column.vp & used) - count_bits<T>(column.vn & used));
        });
    const int count = min(kWidth, panel.count - v * kWidth);
    const int64_t* rows = panel.rows + v * kWidth;
    if (kind_ != Edits::DAMERAU && job_.wants_all()) {
      for (int lane = 0; lane < count; ++lane) job_.put(q, rows[lane], query.length + rise[lane]);
      return;
    }
    const int64_t widest = (kind_ == Edits::DAMERAU ? 2 : 1) * limit_of(q) - query.length;
    wanted &= V(rise <= Signed(max<int64_t>(min<int64_t>(widest, 127), -128))) & 1;
    for (int word = 0; word < kLanes; ++word)
      for (uint64_t bits = Words(wanted)[word]; bits; bits &= bits - 1)
        if (const int lane = word * kInWord + __builtin_ctzll(bits) / (8 * sizeof(T)); lane < count)
          job_.put(q, rows[lane],
                   pair_.settle(job_.query<uint32_t>(q), job_.row<uint32_t>(rows[lane]),
                                query.length + rise[lane], limit_of(q)));
  }

  Comparison& job_;
  const Edits kind_;
  const Alphabet alphabet_;
  EditPair pair_;
  Words* table_;       // For each letter, where each row of the panel has it.
  uint32_t* letters_;  // Of the queries, as places in the table.
  int64_t* starts_;
};

// All strings are equally long.
class StringHamming {
 public:
  explicit StringHamming(Comparison& comparison) : job_(comparison) {}

  void run() {
    const bool normalizes = job_.params.constants[0];
    for (int64_t i = 0; i < job_.rows.count; ++i) {
      const Text row = job_.row<uint32_t>(i);
      for (int64_t q = 0; q < job_.queries.count; ++q) {
        const Text query = job_.query<uint32_t>(q);
        int64_t differing = 0;
        for (int64_t j = 0; j < min(row.length, query.length); ++j) differing += query[j] != row[j];
        job_.put(q, i, normalizes && differing ? double(differing) / row.length : differing);
      }
      if (job_.stops_after(job_.queries.count * (row.length / 4 + 4))) return;
    }
  }

 private:
  Comparison& job_;
};

}  // namespace
}  // namespace knncore
