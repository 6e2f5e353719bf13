// A search under nan_euclidean, which measures only the pairs that a cheaper sum cannot rule out.
//
// The measure's square is S n / c, where S sums the squared differences over the c of n columns
// that both rows have, and c is at most the smaller of their counts. So a pair is beyond the limit
// L if S exceeds L^2 / n times that count. Here S is added in another order than in the measure.
// Each of the two is within (n + 2) 2^-53 of the exact sum, and the margin below covers both, with
// 60 more roundings. It takes limits of at most 1e140, so that a sum that overflows is beyond them,
// and adds 1e-280, which is more than underflow can change.
#pragma once

#include "distances/line.h"
#include "items/comparison.h"

namespace knncore {
namespace {

class NanEuclideanSearch {
 public:
  explicit NanEuclideanSearch(Comparison& comparison)
      : c_(comparison),
        width_(c_.rows.width),
        repays_(!c_.wants_all() && c_.queries.count >= 8 && width_ <= kWidest) {
    if (!repays_) return;
    panel_ = c_.take<double>(kRows * width_);
    columns_ = c_.take<int32_t>(c_.queries.count * width_);
    counts_ = c_.take<int32_t>(c_.queries.count);
  }

  // Leaves the rest to the tiles once too many pairs have had to be measured.
  int64_t run() {
    if (!repays_) return 0;
    for (int64_t q = 0; q < c_.queries.count; ++q)
      for (int32_t j = 0; j < width_; ++j)
        if (query(q)[j] == query(q)[j]) columns_[q * width_ + counts_[q]++] = j;
    int64_t measured = 0;
    for (int64_t first = 0; first < c_.rows.count; first += kRows) {
      if (4 * measured > c_.queries.count * (first + 32 * kRows)) return first;
      const int count = int(min<int64_t>(c_.rows.count - first, kRows));
      load_panel(first, count);
      for (int64_t q = 0; q < c_.queries.count; ++q)
        if (const uint64_t kept = survivors(q) & (~uint64_t{0} >> (64 - count)))
          measured += measure(q, first, kept);
      if (c_.stops_after(c_.queries.count * width_ * 8)) break;
    }
    return c_.rows.count;
  }

 private:
  static constexpr int kVecs = 8, kRows = kVecs * kLanes, kWidest = 4096;

  const double* query(int64_t q) const {
    return row_at(static_cast<const double*>(c_.queries.values), c_.queries, q);
  }

  void load_panel(int64_t first, int count) {
    with_type(c_.rows.values, c_.rows.dtype, [&](auto* values) {
      for (int i = 0; i < count; ++i) {
        const auto* row = row_at(values, c_.rows, first + i);
        int64_t known = 0;
        for (int64_t j = 0; j < width_; ++j) {
          const double value = panel_[j * kRows + i] = double(row[j]);
          known += value == value;
        }
        row_counts_[i] = double(known);
      }
    });
  }

  uint64_t survivors(int64_t q) const {
    const double* values = query(q);
    Vec sums[kVecs] = {};
    for (int32_t i = 0; i < counts_[q]; ++i) {
      const int64_t j = columns_[q * width_ + i];
      const Vec u = splat(values[j]);
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        const Vec x = load(panel_ + j * kRows + v * kLanes);
        sums[v] += NanEuclidean::term(u, x, Column{}, c_.params);
      }
    }
    const double limit = c_.limit(q), margin = 1 + (width_ + 32) * 0x1p-52;
    const double each = limit > 1e140 ? kInfinity : limit * limit * (margin / width_) + 1e-280;
    uint64_t kept = 0;
    KNNCORE_UNROLL
    for (int v = 0; v < kVecs; ++v) {
      const Vec shared = min(load(row_counts_ + v * kLanes), splat(counts_[q]));
      kept |= uint64_t{not_above(sums[v], shared * each)} << v * kLanes;
    }
    return kept;
  }

  int measure(int64_t q, int64_t first, uint64_t kept) const {
    int64_t positions[kRows];
    double distances[kRows];
    Rows picked = c_.rows;
    picked.picks = positions;
    picked.first = picked.count = 0;
    for (uint64_t bits = kept; bits; bits &= bits - 1)
      positions[picked.count++] = position_of(c_.rows, first + __builtin_ctzll(bits));
    line<NanEuclidean>(&c_.params, query(q), &picked, distances);
    for (int i = 0; kept; kept &= kept - 1)
      c_.put(q, first + __builtin_ctzll(kept), distances[i++]);
    return int(picked.count);
  }

  Comparison& c_;
  const int64_t width_;
  const bool repays_;
  double* panel_ = nullptr;     // kRows values of each column in turn.
  int32_t* columns_ = nullptr;  // Those that each query has,
  int32_t* counts_ = nullptr;   // and their number.
  double row_counts_[kRows] = {};
};

}  // namespace
}  // namespace knncore
