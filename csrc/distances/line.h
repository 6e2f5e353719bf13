// Distances from one query to rows that are read in place.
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
  const Params& params;
  int64_t whole;  // Columns in complete groups.
  int tail;
  Vec tail_values[kPartialVecs];
  Mask tail_mask[kPartialVecs];

  KNNCORE_INLINE Query(const double* query, const Params& of_measure, int64_t width)
      : values(query),
        params(of_measure),
        whole(width - width % kPartials),
        tail(width % kPartials) {
    // Built in registers, because loading a vector right after scalar stores to it stalls.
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

template <class F>
KNNCORE_INLINE Column column_at(const Params& params, int64_t j) {
  return {F::uses_weights && params.weights ? load(params.weights + j) : splat(1),
          F::uses_spans ? load(params.spans + j) : Vec{}};
}

// Combines one row's partial sums by halves until they fit in one vector.
template <class Combine>
KNNCORE_INLINE Vec fold_vectors(const Vec* partial, Combine combine) {
  if constexpr (kPartialVecs == 4)
    return combine(combine(partial[0], partial[2]), combine(partial[1], partial[3]));
  return kPartialVecs == 2 ? combine(partial[0], partial[1]) : partial[0];
}

// Lane i of the result combines the terms of the query and rows[i]. It reads each row's last,
// incomplete group of columns as a whole group, from tail_of(i).
template <class F, int Count, class T, class TailOf>
KNNCORE_INLINE Vec fold_columns(const Query& query, const T* const* rows, TailOf tail_of) {
  Vec partial[Count][kPartialVecs];
  KNNCORE_UNROLL
  for (int i = 0; i < Count * kPartialVecs; ++i)
    partial[i / kPartialVecs][i % kPartialVecs] = Vec{};
  for (int64_t j = 0; j < query.whole; j += kPartials) {
    KNNCORE_UNROLL
    for (int v = 0; v < kPartialVecs; ++v) {
      const int64_t at = j + v * kLanes;
      const Vec u = load(query.values + at);
      const Column column = column_at<F>(query.params, at);
      KNNCORE_UNROLL
      for (int i = 0; i < Count; ++i)
        partial[i][v] =
            F::combine(partial[i][v], F::term(u, load(rows[i] + at), column, query.params));
    }
  }
  if (query.tail) {
    KNNCORE_UNROLL
    for (int v = 0; v < kPartialVecs; ++v) {
      const Column column = column_at<F>(query.params, query.whole + v * kLanes);
      KNNCORE_UNROLL
      for (int i = 0; i < Count; ++i) {
        const Vec x = zero_unless(query.tail_mask[v], load(tail_of(i) + v * kLanes));
        partial[i][v] =
            F::combine(partial[i][v], F::term(query.tail_values[v], x, column, query.params));
      }
    }
  }
  Vec folded[Count];
  KNNCORE_UNROLL
  for (int i = 0; i < Count; ++i) folded[i] = fold_vectors(partial[i], F::combine);
  return fold_lanes<Count>(folded, F::combine);
}

KNNCORE_NOINLINE const void* copy_padded(void* to, int64_t room, const void* from, int64_t bytes) {
  return memcpy(memset(to, 0, room), from, bytes);
}

// Folds one row, and reads nothing at or after `end`.
template <class F, class T>
KNNCORE_INLINE double fold_row(const Query& query, const T* row, const void* end) {
  T copy[kPartials];
  const T* tail = row + query.whole;
  if (__builtin_expect(static_cast<const T*>(end) - tail < kPartials && query.tail, 0))
    tail = static_cast<const T*>(copy_padded(copy, sizeof copy, tail, query.tail * sizeof(T)));
  return fold_columns<F, 1>(query, &row, [=](int) { return tail; })[0];
}

// One copy of `fold_row` for all measures with the same term. Every lane has the result.
template <class F, class T>
KNNCORE_NOINLINE Vec call_fold_row(const Query& query, const T* row, const void* end) {
  return splat(fold_row<F>(query, row, end));
}

inline Vec row_value(Vec, Vec v, Column, const Params&) { return v; }
inline Vec row_square(Vec, Vec v, Column, const Params&) { return v * v; }
using RowSum = Fold<&row_value, &Sum::combine>;
using RowSquares = Fold<&row_square, &Sum::combine>;

constexpr int64_t kPiece = 32 * kPartials;

// Widens up to kPiece columns from `first` on, and pads them to whole groups. Returns their number.
KNNCORE_NOINLINE int64_t widen_piece(const Rows& rows, int64_t i, int64_t first, double* out) {
  const int64_t count = min(rows.width - first, kPiece), padded = round_up(count, kPartials);
  with_type(rows.values, rows.dtype, [&](auto* values) {
    widen_values(row_at(values, rows, i) + first, count, out, padded);
  });
  return padded;
}

// What a measure's `rescue` sees of one query and one row. Rescues are rare, so they widen the row
// a piece at a time and are compiled once for all storage types.
template <bool Weights, bool Spans>
struct Pair {
  static constexpr bool uses_weights = Weights, uses_spans = Spans;
  const Query& query;
  const Rows& rows;
  int64_t row;

  template <class Term>
  double sum(Term term) const {
    return fold(term, kAdd);
  }
  template <class Term>
  double largest(Term term) const {
    return fold(term, [](Vec a, Vec b) { return max(a, b); });
  }

 private:
  template <class Term, class Combine>
  double fold(Term term, Combine combine) const {
    Vec partial[kPartialVecs] = {};
    double piece[kPiece];
    for (int64_t first = 0; first < rows.width; first += kPiece)
      for (int64_t j = 0, count = widen_piece(rows, row, first, piece); j < count; j += kLanes) {
        const int64_t at = first + j, v = j / kLanes & (kPartialVecs - 1);
        const Vec u = at < query.whole ? load(query.values + at) : query.tail_values[v];
        partial[v] =
            combine(partial[v], term(u, load(piece + j), column_at<Pair>(query.params, at)));
      }
    const Vec folded = fold_vectors(partial, combine);
    return fold_lanes<1>(&folded, combine)[0];
  }
};

// Prefetches the picked rows ahead of a group, and returns the greatest position in the group.
KNNCORE_NOINLINE int64_t look_at_picks(const Rows& rows, int64_t value_size, int64_t first) {
  prefetch_picks(rows, value_size, first + kRowsAhead, kLanes);
  int64_t last = 0;
  KNNCORE_UNROLL
  for (int i = 0; i < kLanes; ++i) last = max(last, rows.picks[rows.first + first + i]);
  return last;
}

// Measures kLanes rows at a time, which hides the latency of the additions. Stops at the first
// group of rows that is incomplete or too near the end of the matrix, and returns where it starts.
template <class M, class T>
KNNCORE_NOINLINE int64_t measure_groups(const Query& query, double query_squares, const T* values,
                                        const Rows& picked, int64_t first, double* __restrict out,
                                        bool& has_nan) {
  const Rows rows = picked;
  // A row that starts after this has a last group of columns that passes the end.
  const int64_t last_start =
      static_cast<const T*>(rows.end) - values - round_up(rows.width, kPartials);
  for (; first + kLanes <= rows.count; first += kLanes) {
    const int64_t last =
        rows.picks ? look_at_picks(picked, sizeof(T), first) : rows.first + first + kLanes - 1;
    if (last * rows.width > last_start) break;
    const T* row[kLanes];
    KNNCORE_UNROLL
    for (int i = 0; i < kLanes; ++i) row[i] = row_at(values, rows, first + i);
    const auto tail = [&](int i) { return row[i] + query.whole; };
    Totals totals = {fold_columns<MainFold<M>, kLanes>(query, row, tail), Vec{},
                     splat(query_squares), Vec{}};
    if constexpr (M::has_second)
      totals.second = fold_columns<SecondFold<M>, kLanes>(query, row, tail);
    if constexpr (M::uses_squares) totals.vv = fold_columns<RowSquares, kLanes>(query, row, tail);
    const Vec result = M::finish(totals, query.params) * query.params.sign;
    write(out + first, result);
    if constexpr (M::has_rescue) has_nan |= any_nan(result);
  }
  return first;
}

// Each copy of `measure_groups` lengthens the build. The types that embeddings come in get one only
// for the measures that embeddings are compared by.
template <class M, class T>
constexpr bool is_grouped(const T*) {
  const bool is_usual = std::is_floating_point_v<T> || std::is_same_v<T, uint8_t>;
  return is_usual || std::is_same_v<M, Euclidean> || std::is_same_v<M, SquaredEuclidean> ||
         std::is_same_v<M, InnerProduct> || std::is_same_v<M, Cosine> ||
         std::is_same_v<M, Manhattan>;
}

// Like `with_type`, but prepared rows are always float64.
template <class M, class Body>
KNNCORE_INLINE auto with_values(const Rows& rows, Body body) {
  if constexpr (M::preparation == Preparation::NONE)
    return with_type(rows.values, rows.dtype, body);
  else
    return body(static_cast<const double*>(rows.values));
}

// Recomputes the results that are NaN.
template <class M>
KNNCORE_NOINLINE void rescue(const Query& query, const Rows& rows, double* out) {
  using ThisPair = Pair<M::uses_weights, M::uses_spans>;
  for (int64_t i = 0; i < rows.count; ++i)
    if (out[i] != out[i])
      out[i] = M::rescue(ThisPair{query, rows, i}, query.params) * query.params.sign;
}

template <class M>
void line(const Params* params, const double* query_values, const Rows* picked, double* out) {
  const Rows& rows = *picked;
  const Query query(query_values, *params, rows.width);
  const double query_squares =
      M::uses_squares ? call_fold_row<RowSquares>(query, query_values, query_values + rows.width)[0]
                      : 0;
  bool has_nan = false;
  prefetch_picks(rows, size_of(rows.dtype), 0, kRowsAhead);
  for (int64_t i = 0; i < rows.count; ++i) {
    if (i + kLanes <= rows.count) {
      i = with_values<M>(rows, [&](auto* values) {
        if constexpr (is_grouped<M>(decltype(values){}))
          return measure_groups<M>(query, query_squares, values, rows, i, out, has_nan);
        return i;
      });
      if (i == rows.count) break;
    }
    Totals totals = {Vec{}, Vec{}, splat(query_squares), Vec{}};
    with_values<M>(rows, [&](auto* values) {
      const auto* row = row_at(values, rows, i);
      totals.sum = call_fold_row<MainFold<M>>(query, row, rows.end);
      if constexpr (M::has_second)
        totals.second = call_fold_row<SecondFold<M>>(query, row, rows.end);
      if constexpr (M::uses_squares) totals.vv = call_fold_row<RowSquares>(query, row, rows.end);
    });
    out[i] = M::finish(totals, *params)[0] * params->sign;
    has_nan |= out[i] != out[i];
  }
  if constexpr (M::has_rescue)
    if (has_nan) rescue<M>(query, rows, out);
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
void prepare(const Params* params, double* row, int64_t width) {
  const double total = fold_row<RowSum>(Query(row, *params, width), row, row + width);
  if constexpr (How == Preparation::CENTRE) {
    // The computed mean of equal values may differ from them by rounding.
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
