// The distance between two sparse rows. A column that is zero in both adds nothing to its
// partial sum, so skipping it keeps the bits of the dense rows.
#pragma once

#include "distances/measures.h"
#include "items/comparison.h"

namespace knncore {
namespace {

// A stored row alternates columns and their values, with the columns ascending.
struct SparseRow {
  const double* entries;
  int64_t count;

  explicit SparseRow(Span<double> item) : entries(item.values), count(item.length / 2) {}
  int64_t column(int64_t i) const { return int64_t(entries[2 * i]); }
  double value(int64_t i) const { return entries[2 * i + 1]; }

  template <class Term>
  double sum(Term term) const {
    double partial[kPartials] = {};
    for (int64_t i = 0; i < count; ++i) partial[column(i) & (kPartials - 1)] += term(value(i));
    return fold_partials([&](int p) { return partial[p]; }, kAdd);
  }
};

KNNCORE_NOINLINE double sum_of_values(SparseRow row) {
  return row.sum([](double x) { return x; });
}
KNNCORE_NOINLINE double sum_of_squares(SparseRow row) {
  return row.sum([](double x) { return x * x; });
}

// What `SparsePair::distance` needs to know of each row on its own.
template <class M>
double summary_of(SparseRow row) {
  if constexpr (M::preparation != Preparation::NONE) return sum_of_values(row);
  return M::uses_squares ? sum_of_squares(row) : 0;
}

class SparsePair {
 public:
  KNNCORE_NOINLINE explicit SparsePair(Comparison& comparison)
      : params_(comparison.params),
        room_((Comparison::longest(comparison.queries) + Comparison::longest(comparison.rows)) / 2 +
              kLanes),
        u_(comparison.take<double>(5 * room_)),
        v_(u_ + room_),
        weights_(v_ + room_),
        columns_(weights_ + room_),
        terms_(columns_ + room_) {}

  template <class M>
  double distance(SparseRow u, double u_summary, SparseRow v, double v_summary) {
    merge(u, v, M::uses_weights);
    if constexpr (M::preparation != Preparation::NONE)
      // Measures of shares only test whether the squares are 0, so the totals can stand in for
      // them.
      for (int64_t i = 0; i < count_; ++i) {
        u_[i] = share_of<M::preparation>(u_[i], u_summary);
        v_[i] = share_of<M::preparation>(v_[i], v_summary);
      }
    Totals totals = {Vec{}, Vec{}, splat(u_summary), splat(v_summary)};
    totals.sum =
        splat(fold<&M::combine>([&](Vec a, Vec b, Column c) { return M::term(a, b, c, params_); }));
    if constexpr (M::has_second)
      totals.second =
          splat(sum([&](Vec a, Vec b, Column c) { return M::second(a, b, c, params_); }));
    const double result = M::finish(totals, params_)[0];
    if constexpr (M::has_rescue)
      if (result != result) return M::rescue(*this, params_);
    return result;
  }

  template <class Term>
  double sum(Term term) const {
    return fold<&Sum::combine>(term);
  }
  template <class Term>
  double largest(Term term) const {
    return fold<&Chebyshev::combine>(term);
  }

 private:
  KNNCORE_NOINLINE void merge(SparseRow u, SparseRow v, bool with_weights) {
    int64_t i = 0, j = 0, n = 0;
    for (; i < u.count && j < v.count; ++n) {
      // Columns are not negative, so their bit patterns sort in the same order.
      const int64_t a = read<int64_t>(u.entries + 2 * i), b = read<int64_t>(v.entries + 2 * j);
      write(columns_ + n, min(a, b));
      write(u_ + n, read<int64_t>(u.entries + 2 * i + 1) & -int64_t(a <= b));
      write(v_ + n, read<int64_t>(v.entries + 2 * j + 1) & -int64_t(b <= a));
      i += a <= b, j += b <= a;
    }
    for (; i < u.count; ++i, ++n) columns_[n] = u.entries[2 * i], u_[n] = u.value(i), v_[n] = 0;
    for (; j < v.count; ++j, ++n) columns_[n] = v.entries[2 * j], u_[n] = 0, v_[n] = v.value(j);
    count_ = n;
    write(u_ + n, Vec{}), write(v_ + n, Vec{}), write(columns_ + n, Vec{});
    for (int64_t k = 0; with_weights && k < n + kLanes; ++k)
      weights_[k] = params_.weights ? params_.weights[int64_t(columns_[k])] : 1;
  }

  template <auto Combine, class Term>
  double fold(Term term) const {
    for (int64_t i = 0; i < count_; i += kLanes)
      write(terms_ + i, term(load(u_ + i), load(v_ + i), Column{load(weights_ + i), Vec{}}));
    return fold_terms<Combine>();
  }

  template <auto Combine>
  KNNCORE_NOINLINE double fold_terms() const {
    Vec partial[kPartials];
    KNNCORE_UNROLL
    for (int p = 0; p < kPartials; ++p) partial[p] = Vec{};
    for (int64_t i = 0; i < count_; i += kLanes) {
      KNNCORE_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        Vec& sum = partial[int64_t(columns_[i + lane]) & (kPartials - 1)];
        sum = Combine(sum, splat(terms_[i + lane]));
      }
    }
    return fold_partials([&](int p) { return partial[p]; }, Combine)[0];
  }

  const Params& params_;
  const int64_t room_;
  // One entry for each column that either row has.
  double *const u_, *const v_, *const weights_, *const columns_, *const terms_;
  int64_t count_ = 0;
};

}  // namespace
}  // namespace knncore
