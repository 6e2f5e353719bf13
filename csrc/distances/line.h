// The one distance from one query to rows that are read where they lie.
//
// Column j goes to partial sum j mod 8, and the eight are combined by halves:
// ((s0 + s4) + (s2 + s6)) + ((s1 + s5) + (s3 + s7)). Here the partial sums are the lanes of
// vectors.
#pragma once

#include "distances/measures.h"
#include "simd/rows.h"

namespace knncore {
namespace {

constexpr int kPartialVecs = kPartials / kLanes;

// A query, with its last incomplete group of columns padded with zeros.
struct Query {
  const double* values;
  const Params* params;
  int64_t whole;  // Columns in complete groups.
  int tail;
  Vec tail_values[kPartialVecs];
  Mask tail_mask[kPartialVecs];

  Query(const double* query, const Params* of_measure, int64_t width)
      : values(query),
        params(of_measure),
        whole(width - width % kPartials),
        tail(width % kPartials) {
    // Built in registers: a vector that is loaded from narrow stores has to wait for them.
    KNNCORE_UNROLL
    for (int v = 0; v < kPartialVecs; ++v) {
      Vec some = {};
      Mask lanes = {};
      KNNCORE_UNROLL
      for (int i = 0; i < kLanes; ++i) {
        lanes[i] = v * kLanes + i;
        some[i] = query[min<int64_t>(whole + v * kLanes + i, width - 1)];
      }
      tail_mask[v] = lanes < tail;
      tail_values[v] = Vec(Mask(some) & tail_mask[v]);
    }
  }
};

// Lane i of the result combines the terms of the query and rows[i].
template <int Count, class M, class T, class Term, class Combine>
KNNCORE_INLINE Vec fold_columns(const Query& query, const T* const* rows, const void* end,
                                Term term, Combine combine) {
  const double* weights = M::uses_weights ? query.params->weights : nullptr;
  const auto column_at = [&](int64_t j) {
    return Column{M::uses_weights && weights ? load(weights + j) : splat(1),
                  M::uses_spans ? load(query.params->spans + j) : Vec{}};
  };
  Vec partial[kPartialVecs][Count] = {};
  for (int64_t j = 0; j < query.whole; j += kPartials) {
    KNNCORE_UNROLL
    for (int v = 0; v < kPartialVecs; ++v) {
      const int64_t at = j + v * kLanes;
      const Vec u = load(query.values + at);
      const Column column = column_at(at);
      KNNCORE_UNROLL
      for (int i = 0; i < Count; ++i)
        partial[v][i] = combine(partial[v][i], term(u, load(rows[i] + at), column));
    }
  }
  if (query.tail) {
    KNNCORE_UNROLL
    for (int i = 0; i < Count; ++i) {
      const T* tail = rows[i] + query.whole;
      T copy[kPartials];
      if (__builtin_expect(static_cast<const T*>(end) - tail < kPartials, 0)) {
        memset(copy, 0, sizeof copy);
        tail = static_cast<const T*>(memcpy(copy, tail, query.tail * sizeof(T)));
      }
      KNNCORE_UNROLL
      for (int v = 0; v < kPartialVecs; ++v) {
        const Vec x = Vec(Mask(load(tail + v * kLanes)) & query.tail_mask[v]);
        partial[v][i] = combine(partial[v][i],
                                term(query.tail_values[v], x, column_at(query.whole + v * kLanes)));
      }
    }
  }
  KNNCORE_UNROLL
  for (int i = 0; i < Count; ++i) {
    if constexpr (kPartialVecs == 4) {
      partial[0][i] = combine(partial[0][i], partial[2][i]);
      partial[1][i] = combine(partial[1][i], partial[3][i]);
    }
    if constexpr (kPartialVecs >= 2) partial[0][i] = combine(partial[0][i], partial[1][i]);
  }
  return fold_lanes<Count>(partial[0], combine);
}

// What a measure's `rescue` sees of one query and one row.
template <class T, class M>
struct Pair {
  const Query& query;
  const T* row;
  const void* end;

  template <class Term>
  double sum(Term term) const {
    return fold_columns<1, M>(query, &row, end, term, kAdd)[0];
  }
  template <class Term>
  double largest(Term term) const {
    return fold_columns<1, M>(query, &row, end, term, [](Vec a, Vec b) { return max(a, b); })[0];
  }
};

template <class M, class T>
__attribute__((noinline)) double rescue(const Params& params, const Query& query, const T* row,
                                        const void* end) {
  return M::rescue(Pair<T, M>{query, row, end}, params);
}

template <class M, int Count, class T>
KNNCORE_INLINE void measure_rows(const Params& params, const Query& query, double query_squares,
                                 const T* values, const Rows& rows, int64_t first, double* out) {
  const T* row[Count];
  KNNCORE_UNROLL
  for (int i = 0; i < Count; ++i) row[i] = row_at(values, rows, first + i);
  Totals totals = {Vec{}, Vec{}, splat(query_squares), Vec{}};
  totals.sum = fold_columns<Count, M>(
      query, row, rows.end,
      [&](Vec u, Vec v, Column column) { return M::term(u, v, column, params); },
      [](Vec a, Vec b) { return M::combine(a, b); });
  if constexpr (M::has_second)
    totals.second = fold_columns<Count, M>(
        query, row, rows.end, [](Vec u, Vec v, Column c) { return M::second(u, v, c); }, kAdd);
  if constexpr (M::uses_squares)
    totals.vv = fold_columns<Count, Sum>(
        query, row, rows.end, [](Vec, Vec v, Column) { return v * v; }, kAdd);
  const Vec result = M::finish(totals, params) * params.sign;
  memcpy(out + first, &result, Count * sizeof(double));
  if constexpr (M::has_rescue) {
    if (__builtin_expect(any_nan(result), 0))
      for (int64_t i = first; i < first + Count; ++i)
        if (out[i] != out[i])
          out[i] = rescue<M>(params, query, row_at(values, rows, i), rows.end) * params.sign;
  }
}

template <class M>
void line(const Params* given, const double* query_values, const Rows* picked, double* out) {
  const Params params = *given;
  const Rows rows = *picked;
  const Query query(query_values, &params, rows.width);
  double query_squares = 0;
  if constexpr (M::uses_squares) {
    const Pair<double, Sum> itself{query, query_values, query_values + rows.width};
    query_squares = itself.sum([](Vec u, Vec, Column) { return u * u; });
  }
  with_type(rows.values, rows.dtype, [&](auto* values) {
    prefetch_picks(values, rows, 0, kRowsAhead);
    int64_t i = 0;
    for (; i + kLanes <= rows.count; i += kLanes) {
      prefetch_picks(values, rows, i + kRowsAhead, kLanes);
      measure_rows<M, kLanes>(params, query, query_squares, values, rows, i, out);
    }
    for (; i < rows.count; ++i)
      measure_rows<M, 1>(params, query, query_squares, values, rows, i, out);
  });
}

template <class M>
void line_of_formula(const Params* given, const double* query, const Rows* picked,
                     double* __restrict out) {
  const Params params = *given;
  const Rows rows = *picked;
  with_type(rows.values, rows.dtype, [&](auto* values) {
    for (int64_t i = 0; i < rows.count; ++i)
      out[i] = M::of(query, row_at(values, rows, i), rows.width, params) * params.sign;
  });
}

template <Preparation How>
void prepare(const Params*, double* row, int64_t width) {
  const Query query(row, nullptr, width);
  const Pair<double, Sum> itself{query, row, row + width};
  const double total = itself.sum([](Vec u, Vec, Column) { return u; });
  if constexpr (How == Preparation::CENTRE) {
    // The mean of equal values may round to another.
    int64_t equal = 1;
    while (equal < width && row[equal] == row[0]) ++equal;
    const double mean = equal == width ? row[0] : total / width;
    for (int64_t j = 0; j < width; ++j) row[j] -= mean;
  } else {
    for (int64_t j = 0; j < width; ++j) row[j] = share_of<How>(row[j], total);
  }
}

}  // namespace
}  // namespace knncore
