// The one distance between two sparse rows. A column that is zero in both adds nothing to its
// partial sum, so skipping it keeps the bits of the dense rows.
#pragma once

#include "distances/measures.h"
#include "items/comparison.h"

namespace knncore {
namespace {

// As it is stored: a column and its value in turn, with the columns ascending.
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

template <class M>
class SparsePair {
 public:
  explicit SparsePair(Comparison& comparison)
      : params_(comparison.params),
        room_((Comparison::longest(comparison.queries) + Comparison::longest(comparison.rows)) / 2 +
              kLanes),
        u_(comparison.take<double>(4 * room_)),
        v_(u_ + room_),
        weights_(v_ + room_),
        columns_(weights_ + room_) {}

  // What `distance` needs to know of each row on its own.
  static double summary(SparseRow row) {
    if constexpr (M::preparation != Preparation::NONE) return row.sum([](double x) { return x; });
    return M::uses_squares ? row.sum([](double x) { return x * x; }) : 0;
  }

  double distance(SparseRow u, double u_summary, SparseRow v, double v_summary) {
    merge(u, v);
    if constexpr (M::preparation != Preparation::NONE)
      // Measures of shares ask of the squares only whether they are 0, which the totals tell.
      for (int64_t i = 0; i < count_; ++i) {
        u_[i] = share_of<M::preparation>(u_[i], u_summary);
        v_[i] = share_of<M::preparation>(v_[i], v_summary);
      }
    Totals totals = {Vec{}, Vec{}, splat(u_summary), splat(v_summary)};
    totals.sum = splat(fold([&](Vec a, Vec b, Column c) { return M::term(a, b, c, params_); },
                            [](Vec a, Vec b) { return M::combine(a, b); }));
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
    return fold(term, kAdd);
  }
  template <class Term>
  double largest(Term term) const {
    return fold(term, [](Vec a, Vec b) { return max(a, b); });
  }

 private:
  void merge(SparseRow u, SparseRow v) {
    int64_t i = 0, j = 0, n = 0;
    for (; i < u.count && j < v.count; ++n) {
      // Columns are not negative, so their bits are in their order.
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
    for (int64_t k = 0; M::uses_weights && k < n + kLanes; ++k)
      weights_[k] = params_.weights ? params_.weights[int64_t(columns_[k])] : 1;
  }

  template <class Term, class Combine>
  double fold(Term term, Combine combine) const {
    Vec partial[kPartials] = {};
    for (int64_t i = 0; i < count_; i += kLanes) {
      const Vec terms = term(load(u_ + i), load(v_ + i), Column{load(weights_ + i), Vec{}});
      KNNCORE_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        Vec& sum = partial[int64_t(columns_[i + lane]) & (kPartials - 1)];
        sum = combine(sum, splat(terms[lane]));
      }
    }
    return fold_partials([&](int p) { return partial[p]; }, combine)[0];
  }

  const Params& params_;
  const int64_t room_;
  double *const u_, *const v_, *const weights_, *const columns_;  // Of the columns that either has.
  int64_t count_ = 0;
};

}  // namespace
}  // namespace knncore
