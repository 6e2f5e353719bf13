// Sparse rows against many queries. The queries are listed by column, so that a row finds the
// values that it shares with any of them in time proportional to their number.
//
// For a measure of products, those values give the distance itself. For a plain sum of other terms,
// they give it up to cancellation error, which is enough to rule most rows out. The remaining pairs
// are measured one by one.
#pragma once

#include <algorithm>

#include "items/sparse_pair.h"

namespace knncore {
namespace {

class QueriesByColumn {
 public:
  struct Entry {
    int64_t column, query;
    double value;
  };

  KNNCORE_NOINLINE explicit QueriesByColumn(Comparison& comparison) {
    const int64_t count = Comparison::total_length(comparison.queries) / 2;
    // The table is at most a quarter full, so that most misses are quick.
    shift_ = __builtin_clzll(count + 1) - 2;
    entries_ = comparison.take<Entry>(count + 2);
    slots_ = comparison.take<int64_t>(int64_t(1) << (64 - shift_));
    if (comparison.lacks_memory()) return;
    Entry* end = entries_ + 1;
    for (int64_t q = 0; q < comparison.queries.count; ++q) {
      const SparseRow query(comparison.query<double>(q));
      for (int64_t i = 0; i < query.count; ++i) *end++ = {query.column(i), q, query.value(i)};
    }
    std::sort(entries_ + 1, end,
              [](const Entry& a, const Entry& b) { return a.column < b.column; });
    entries_->column = end->column = -1;
    for (int64_t i = count; i > 0; --i) slot_of(entries_[i].column) = i;
  }

  // The first entry with this column, or an entry with another column if there is none.
  const Entry* find(int64_t column) const { return entries_ + slot_of(column); }

 private:
  int64_t& slot_of(int64_t column) const {
    uint64_t i = column * 0x9E3779B97F4A7C15ull >> shift_;
    while (slots_[i] && entries_[slots_[i]].column != column) i = (i + 1) & (~0ull >> shift_);
    return slots_[i];
  }

  Entry* entries_;
  int64_t* slots_;
  int shift_;
};

template <class M, class... Listed>
constexpr bool kIsOneOf = (std::is_same_v<M, Listed> || ...);

template <class M>
class Sparse {
  static constexpr bool kOfProducts = std::is_base_of_v<InnerProduct, M>;
  // In these measures, term(u, v) lies between 0 and 2 (term(u, 0) + term(0, v)), and `finish`
  // never falls as the sum rises.
  static constexpr bool kSplits =
      kIsOneOf<M, Euclidean, SquaredEuclidean, Manhattan, Canberra, ChiSquared, Hamming>;

 public:
  explicit Sparse(Comparison& comparison)
      : job_(comparison),
        pair_(comparison),
        stride_(round_up(job_.queries.count, kLanes)),
        summaries_(job_.take<double>((kPartials + 3) * stride_)),
        alone_(summaries_ + stride_),
        limits_(alone_ + stride_),
        shared_(limits_ + stride_) {}

  void run() {
    for (int64_t q = 0; q < job_.queries.count; ++q) summaries_[q] = summary_of<M>(query(q));
    if constexpr (kOfProducts || kSplits)
      if (job_.rows.count > 4 && (kOfProducts || !job_.wants_all())) return by_column();
    for (int64_t i = 0; i < job_.rows.count; ++i) {
      const SparseRow row(job_.row<double>(i));
      const double summary = summary_of<M>(row);
      for (int64_t q = 0; q < job_.queries.count; ++q) {
        if (job_.stops_after(0)) return;
        measure(q, i, row, summary);
      }
    }
  }

 private:
  SparseRow query(int64_t q) const { return SparseRow(job_.query<double>(q)); }
  double term(double u, double v) const {
    return M::term(splat(u), splat(v), Column{}, job_.params)[0];
  }

  KNNCORE_NOINLINE void measure(int64_t q, int64_t i, SparseRow row, double summary) {
    job_.put(q, i, pair_.distance<M>(query(q), summaries_[q], row, summary));
    job_.stops_after(4 * (query(q).count + row.count) + 16);
  }

  void by_column() {
    const QueriesByColumn listed(job_);
    if (job_.lacks_memory()) return;
    const auto alone = [&](double x) { return term(x, 0); };
    const int64_t longest_query = Comparison::longest(job_.queries);
    for (int64_t q = 0; q < stride_; ++q) {
      limits_[q] = q < job_.queries.count ? job_.limit(q) : -kInfinity;
      if (kSplits && q < job_.queries.count) alone_[q] = query(q).sum(alone);
    }
    for (int64_t i = 0; i < job_.rows.count; ++i) {
      const SparseRow row(job_.row<double>(i));
      int64_t work = 2 * job_.queries.count + 4 * row.count;
      for (int64_t j = 0; j < row.count; ++j) {
        const int64_t column = row.column(j);
        const double v = row.value(j), own = kSplits ? alone(v) : 0;
        double* shared = shared_ + (kOfProducts ? column & (kPartials - 1) : 0) * stride_;
        for (auto* u = listed.find(column); u->column == column; ++u, ++work)
          shared[u->query] +=
              kOfProducts ? u->value * v : (alone(u->value) + own) - term(u->value, v);
      }
      if (job_.stops_after(work)) return;
      // The error of each sum, and of the exact kernel's, is at most (its length + 4) 2^-53 times
      // the sizes of its terms. Together those are at most 8 times the two rows' sums against
      // zeros.
      const double share = 1 - (longest_query + row.count + 16) * 0x1p-50;
      finish_row(i, row, kSplits ? row.sum(alone) : 0, share);
    }
  }

  void finish_row(int64_t i, SparseRow row, double alone, double share) {
    const double summary = summary_of<M>(row);
    for (int64_t first = 0; first < stride_; first += kLanes) {
      const auto taken = [&](int partial) {
        const Vec sum = load(shared_ + partial * stride_ + first);
        write(shared_ + partial * stride_ + first, Vec{});
        return sum;
      };
      const Vec sum = kOfProducts ? fold_partials(taken, kAdd)
                                  : (load(alone_ + first) + alone) * share - taken(0) - 1e-300;
      const Vec values =
          M::finish({sum, Vec{}, load(summaries_ + first), splat(summary)}, job_.params);
      // An overflow in the estimate proves nothing.
      const Vec keys =
          kOfProducts ? values * job_.params.sign : zero_unless(sum < kInfinity, values);
      for (unsigned lanes = not_above(keys, load(limits_ + first)); lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        const int64_t q = first + lane;
        if (q >= job_.queries.count) break;
        if (kOfProducts && values[lane] == values[lane])
          job_.put(q, i, values[lane]);
        else
          measure(q, i, row, summary);
        limits_[q] = job_.limit(q);
      }
    }
  }

  Comparison& job_;
  SparsePair pair_;
  const int64_t stride_;
  double* const summaries_;
  double* const alone_;  // Each query's sum against a row of zeros.
  double* const limits_;
  double* const shared_;  // For each partial sum and query, what the columns in common contribute.
};

}  // namespace
}  // namespace knncore
