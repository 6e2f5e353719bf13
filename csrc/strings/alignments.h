// Global and local alignment scores, with a row in each lane. Lanes are 16-bit integers where those
// are exact, and float64 otherwise.
#pragma once

#include <algorithm>

#include "strings/alphabet.h"

namespace knncore {
namespace {

KNNCORE_NOINLINE void sort_longest_first(const Comparison& job, int64_t* rows, int64_t count) {
  std::sort(rows, rows + count, [&](int64_t a, int64_t b) {
    return job.row<uint32_t>(a).length > job.row<uint32_t>(b).length;
  });
}

template <bool Local>
class Alignments {
  static constexpr int kVecs = 2;

 public:
  explicit Alignments(Comparison& comparison)
      : job_(comparison),
        alphabet_(comparison),
        match_(job_.params.constants[0]),
        mismatch_(job_.params.constants[1]),
        gap_(job_.params.constants[2]),
        longest_query_(Comparison::longest(job_.queries)),
        order_(job_.take<int64_t>(min(kBlock, job_.rows.count))),
        cells_(job_.take<Words>(kVecs * (longest_query_ + 1))),
        letters_(job_.take<Words>(kVecs * Comparison::longest(job_.rows))),
        query_(job_.take<double>(longest_query_)) {}

  void run() {
    for (int64_t first = 0; first < job_.rows.count; first += kBlock) {
      const int64_t count = min(kBlock, job_.rows.count - first);
      for (int64_t i = 0; i < count; ++i) order_[i] = first + i;
      sort_longest_first(job_, order_, count);
      for (int64_t i = 0; i < count && !job_.stops_after(0);)
        i += fits_16_bits(length(order_[i])) ? meet_panel<int16_t>(order_ + i, count - i)
                                             : meet_panel<double>(order_ + i, count - i);
    }
  }

 private:
  static constexpr int64_t kBlock = 2048;

  int64_t length(int64_t row) const { return job_.row<uint32_t>(row).length; }

  double largest_step() const {
    return max(max(__builtin_fabs(match_), __builtin_fabs(mismatch_)), -gap_);
  }

  bool fits_16_bits(int64_t row_length) const {
    for (const double score : job_.params.constants)
      if (score != __builtin_floor(score)) return false;
    return alphabet_.size() < 32768 && (longest_query_ + row_length + 2) * largest_step() < 32768;
  }

  // No pair of letters scores more than a match, and no gap more than 0. A sum of s steps is wrong
  // by less than s^2 2^-53 of the largest.
  double best_possible(int64_t n, int64_t shortest, int64_t longest) const {
    const double pairs = min(n, longest) * max(match_, 0.0);
    const double gaps = Local ? 0 : max<int64_t>(max(n - longest, shortest - n), 0) * gap_;
    return pairs + gaps + square(double(n + longest + 2)) * 0x1p-52 * largest_step();
  }

  // `rows` run from the longest to the shortest. Returns how many it took.
  template <class T>
  int64_t meet_panel(const int64_t* rows, int64_t available) {
    const int count = min<int64_t>(kVecs * sizeof(Words) / sizeof(T), available);
    for (int lane = 0; lane < count; ++lane) {
      const Text row = job_.row<uint32_t>(rows[lane]);
      for (int64_t j = 0; j < row.length; ++j)
        write<T>(reinterpret_cast<T*>(letters_ + j * kVecs) + lane, alphabet_(row[j]));
    }
    for (int64_t q = 0; q < job_.queries.count && !job_.stops_after(8); ++q) {
      const double best =
          best_possible(job_.query<uint32_t>(q).length, length(rows[count - 1]), length(rows[0]));
      if (job_.wants_all() || -best <= job_.limit(q)) align<T>(q, rows, count);
    }
    return count;
  }

  template <class T>
  void align(int64_t q, const int64_t* rows, int count) {
    using V = Lanes<T>;
    constexpr int kWidth = sizeof(V) / sizeof(T);
    const Text text = job_.query<uint32_t>(q);
    const int64_t n = text.length;
    const V match = V{} + T(match_), mismatch = V{} + T(mismatch_), gap = V{} + T(gap_);
    const auto border = [&](int64_t i) { return V{} + T(Local ? 0 : i * gap_); };
    Words* __restrict cells = cells_;
    T* query = reinterpret_cast<T*>(query_);
    for (int64_t i = 0; i < n; ++i) write<T>(query + i, alphabet_(text[i]));
    for (int64_t i = 0; i < kVecs * (n + 1); ++i) cells[i] = Words(border(i / kVecs));
    V best[kVecs] = {};
    for (int64_t j = 0;; ++j) {
      // Rows that end here have their score; what their lanes do later is never read.
      for (; count && length(rows[count - 1]) == j; --count) {
        const int v = (count - 1) / kWidth, lane = (count - 1) % kWidth;
        job_.put(q, rows[count - 1], (Local ? best[v] : V(cells[n * kVecs + v]))[lane] + 0.0);
      }
      if (count == 0 || job_.stops_after(2 * n)) return;
      V letter[kVecs], diagonal[kVecs], above[kVecs], peak[kVecs];
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        letter[v] = V(letters_[j * kVecs + v]);
        diagonal[v] = V(cells[v]);
        cells[v] = Words(above[v] = border(j + 1));
        peak[v] = best[v];
      }
      for (int64_t i = 1; i <= n; ++i) {
        KNNCORE_UNROLL
        for (int v = 0; v < kVecs; ++v) {
          const V left = V(cells[i * kVecs + v]);
          V cell = max(diagonal[v] + (letter[v] == read<T>(query + i - 1) ? match : mismatch),
                       left + gap);
          if constexpr (Local) peak[v] = max(peak[v], cell = max(cell, V{}));
          cells[i * kVecs + v] = Words(above[v] = max(cell, above[v] + gap));
          diagonal[v] = left;
        }
      }
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) best[v] = peak[v];
    }
  }

  Comparison& job_;
  const Alphabet alphabet_;
  const double match_, mismatch_, gap_;
  const int64_t longest_query_;
  int64_t* const order_;
  Words* const cells_;    // One column of the table.
  Words* const letters_;  // Of the panel's rows, a position at a time.
  double* const query_;
};

}  // namespace
}  // namespace knncore
