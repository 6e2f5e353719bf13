// The loop that takes many queries through many strings, for kernels with a bit for each letter.
//
// Rows of up to 64 letters are sorted by length and put into panels, one to a lane, in lanes as
// narrow as they allow. Longer rows, and a few queries, go pair by pair.
#pragma once

#include "strings/alphabet.h"
#include "strings/edit_steps.h"

namespace knncore {
namespace {

constexpr int kPanelVecs = 4;  // Enough to hide the latency of a step.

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

// Calls `visit` with each of the first `count` lanes that `mask` has.
template <class T, class Visit>
KNNCORE_INLINE void for_lanes(Lanes<T> mask, int count, Visit visit) {
  const Words lowest = Words(mask & 1);
  for (int word = 0; word < kLanes; ++word)
    for (uint64_t bits = lowest[word]; bits; bits &= bits - 1)
      if (const int lane = (64 * word + __builtin_ctzll(bits)) / (8 * sizeof(T)); lane < count)
        visit(lane);
}

template <class T>
struct Panel {
  static constexpr int kWidth = sizeof(Words) / sizeof(T);
  const int64_t* rows;
  int count;
  int64_t shortest, longest;
  T used[kPanelVecs * kWidth];  // A bit for each letter of each row.
};

// A Kernel has `ask(q, query, panel)`, whose query holds places in `table_`, and `from(q, visit)`,
// which calls `visit` with a function that measures one row.
template <class Kernel>
class StringPanels {
  static constexpr int kLong = 65;

 public:
  explicit StringPanels(Comparison& comparison) : job_(comparison), alphabet_(comparison) {}

  void run() {
    if (job_.queries.count < 4 || job_.rows.count < 16)
      return pair_by_pair(nullptr, job_.rows.count);
    // Keys are written all over a block's part of the matrix, which should stay in cache.
    const int64_t block = min<int64_t>(job_.wants_all() ? 1024 : 8192, job_.rows.count);
    int64_t* order = job_.take<int64_t>(block);
    table_ = job_.take<Words>(alphabet_.size() * kPanelVecs);
    letters_ = job_.take<uint32_t>(Comparison::total_length(job_.queries));
    starts_ = job_.take<int64_t>(job_.queries.count + 1);
    if (job_.lacks_memory()) return;
    for (int64_t q = 0; q < job_.queries.count; ++q) {
      const Text query = job_.query<uint32_t>(q);
      starts_[q + 1] = starts_[q] + query.length;
      for (int64_t i = 0; i < query.length; ++i)
        letters_[starts_[q] + i] = kPanelVecs * alphabet_(query[i]);
    }
    // The first block is small, so that the others start with useful limits.
    int64_t count = min<int64_t>(block, 1024);
    for (int64_t first = 0; first < job_.rows.count && !job_.stops_after(0);
         first += count, count = block)
      meet_block(first, min(count, job_.rows.count - first), order);
  }

 protected:
  // Takes the listed rows, or the first `count` if there is no list.
  KNNCORE_NOINLINE void one_by_one(int64_t q, const int64_t* listed, int64_t count) {
    kernel().from(q, [&](auto distance) {
      for (int64_t i = 0; i < count; ++i) {
        const int64_t index = listed ? listed[i] : i;
        const Text row = job_.row<uint32_t>(index);
        if (job_.stops_after(row.length + 4)) return;
        if (listed && i + 2 < count)  // Long rows lie far apart, and most fail in their head.
          prefetch(job_.row<uint32_t>(listed[i + 2]).values, 64 * sizeof(uint32_t));
        job_.put(q, index, distance(row));
      }
    });
  }

  Comparison& job_;
  const Alphabet alphabet_;
  Words* table_;  // For each letter, where each row of the panel has it.

 private:
  Kernel& kernel() { return static_cast<Kernel&>(*this); }

  void pair_by_pair(const int64_t* listed, int64_t count) {
    for (int64_t q = 0; q < job_.queries.count && count; ++q) one_by_one(q, listed, count);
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
    constexpr int kRows = kPanelVecs * Panel<T>::kWidth;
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
              reinterpret_cast<char*>(table_ + kPanelVecs * alphabet_(row[i])) + lane * sizeof(T);
          write<T>(cell, read<T>(cell) | T(1) << i);
        }
      }
      for (int64_t q = 0; q < job_.queries.count; ++q) {
        const Text query = {letters_ + starts_[q], starts_[q + 1] - starts_[q]};
        if (!job_.stops_after(2 * query.length + 8)) kernel().ask(q, query, panel);
      }
      clear_table(rows, count, panel.longest);
    }
  }

  void clear_table(const int64_t* rows, int count, int64_t longest) {
    if (alphabet_.size() < count * longest) {
      memset(table_, 0, alphabet_.size() * kPanelVecs * sizeof(Words));
      return;
    }
    for (int lane = 0; lane < count; ++lane) {
      const Text row = job_.row<uint32_t>(rows[lane]);
      for (int i = 0; i < row.length; ++i)
        memset(table_ + kPanelVecs * alphabet_(row[i]), 0, kPanelVecs * sizeof(Words));
    }
  }

  uint32_t* letters_;  // Of the queries, as places in the table.
  int64_t* starts_;
};

}  // namespace
}  // namespace knncore
