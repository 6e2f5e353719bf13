// Searches under the measures that take missing values. They measure only the pairs that a cheaper
// sum cannot rule out.
//
// Such a measure is a sum over the columns that both rows have, divided by what those columns weigh.
// That is at most what either row's own columns weigh. So a pair is beyond the limit if the sum
// exceeds the limit times the smaller of those two weights.
//
// A bound's terms and the measure's are each within 3 roundings of the exact ones, and a sum of n
// adds n more, in any order. So the four sums are within 4 (n + 3) 2^-53 together, and the margin
// below leaves 50 more roundings. 1e-240 is more than underflow can change, since Gower's weights
// lie within 1e±60 and its ranges within 1e±101.
#pragma once

#include "distances/line.h"
#include "items/comparison.h"

namespace knncore {
namespace {

// Its square is the mean of the squared differences, times the width.
struct NanEuclideanBound {
  using Measure = NanEuclidean;
  NanEuclideanBound(const Params&, int64_t) {}
  double weight() const { return 1; }
  Vec term(Vec u, Vec v) const { return max(square(u - v), Vec{}); }
  // Up to 1e140, a sum that overflows is beyond the limit.
  static double mean_at(double limit, int64_t width) {
    return limit > 1e140 ? kInfinity : limit * limit / width;
  }
};

// Categories are whole numbers, so a difference of at most 1 is whether they differ.
struct GowerBound {
  using Measure = Gower;
  double own, slope, cap;
  GowerBound(const Params& params, int64_t j)
      : own(params.weights[j]),
        slope(own / __builtin_fabs(params.spans[j])),
        cap(params.spans[j] < 0 ? own : kInfinity) {}
  double weight() const { return own; }
  Vec term(Vec u, Vec v) const { return min(max(abs(u - v) * slope, Vec{}), splat(cap)); }
  static double mean_at(double limit, int64_t) { return limit; }
};

template <class Bound>
class SearchWithMissing {
 public:
  explicit SearchWithMissing(Comparison& comparison)
      : c_(comparison),
        width_(c_.rows.width),
        repays_(!c_.wants_all() && c_.queries.count >= 8 && width_ <= kWidest) {
    if (!repays_) return;
    bounds_ = c_.take<Bound>(width_);
    panel_ = c_.take<double>(kRows * width_);
    columns_ = c_.take<int32_t>(c_.queries.count * width_);
    counts_ = c_.take<int32_t>(c_.queries.count);
    query_weights_ = c_.take<double>(c_.queries.count);
  }

  // Leaves the rest to the tiles once too many pairs have had to be measured.
  int64_t run() {
    if (!repays_) return 0;
    list_columns();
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

  void list_columns() {
    for (int32_t j = 0; j < width_; ++j) {
      bounds_[j] = Bound(c_.params, j);
      for (int64_t q = 0; q < c_.queries.count; ++q)
        if (query(q)[j] == query(q)[j] && bounds_[j].weight() > 0) {
          columns_[q * width_ + counts_[q]++] = j;
          query_weights_[q] += bounds_[j].weight();
        }
    }
  }

  void load_panel(int64_t first, int count) {
    with_type(c_.rows.values, c_.rows.dtype, [&](auto* values) {
      for (int i = 0; i < count; ++i) {
        const auto* row = row_at(values, c_.rows, first + i);
        double weight = 0;
        for (int64_t j = 0; j < width_; ++j) {
          const double value = panel_[j * kRows + i] = double(row[j]);
          weight += value == value ? bounds_[j].weight() : 0;
        }
        row_weights_[i] = weight;
      }
    });
  }

  uint64_t survivors(int64_t q) const {
    const double* values = query(q);
    Vec sums[kVecs] = {};
    for (int32_t i = 0; i < counts_[q]; ++i) {
      const int64_t j = columns_[q * width_ + i];
      const Bound bound = bounds_[j];
      const Vec u = splat(values[j]);
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) sums[v] += bound.term(u, load(panel_ + j * kRows + v * kLanes));
    }
    const double mean = Bound::mean_at(c_.limit(q), width_) * (1 + (width_ + 16) * 0x1p-51);
    uint64_t kept = 0;
    KNNCORE_UNROLL
    for (int v = 0; v < kVecs; ++v) {
      const Vec weight = min(load(row_weights_ + v * kLanes), splat(query_weights_[q]));
      kept |= uint64_t{not_above(sums[v], weight * mean + 1e-240)} << v * kLanes;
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
    line<typename Bound::Measure>(&c_.params, query(q), &picked, distances);
    for (int i = 0; kept; kept &= kept - 1)
      c_.put(q, first + __builtin_ctzll(kept), distances[i++]);
    return int(picked.count);
  }

  Comparison& c_;
  const int64_t width_;
  const bool repays_;
  Bound* bounds_ = nullptr;     // For each column.
  double* panel_ = nullptr;     // kRows values of each column in turn.
  int32_t* columns_ = nullptr;  // Those that each query has,
  int32_t* counts_ = nullptr;   // and their number.
  double* query_weights_ = nullptr;
  double row_weights_[kRows] = {};
};

}  // namespace
}  // namespace knncore
