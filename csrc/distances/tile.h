// Distances between many queries and many rows.
//
// The lanes of a vector are different rows here, and the eight partial sums are made one after
// another. Additions happen in the same order as in line.h, so the results have the same bits.
#pragma once

#include "distances/line.h"

namespace knncore {
namespace {

constexpr int kQueryPanel = 4;
constexpr int kRowVecs = kLanes == 8 ? 4 : 2;  // AVX-512 has twice the registers.
constexpr int kRowPanel = kRowVecs * kLanes;

// A panel holds the columns of partial sum 0, then those of partial sum 1, and so on. The last row
// is repeated to fill the last panel.
template <int Panel, class T>
void pack_panels(const T* values, const Rows& rows, double* to) {
  for (int64_t first = 0; first < rows.count; first += Panel) {
    prefetch_picks(rows, sizeof(T), first + Panel, Panel);
    const T* row[Panel];
    for (int i = 0; i < Panel; ++i) row[i] = row_at(values, rows, min(first + i, rows.count - 1));
    for (int64_t left = rows.width, partial = 0, j = 0; left; --left, to += Panel) {
      KNNCORE_UNROLL
      for (int i = 0; i < Panel; ++i) to[i] = row[i][j];
      j = j + kPartials < rows.width ? j + kPartials : ++partial;
    }
  }
}

inline void pack(const Rows* picked, int panel, Packed* out) {
  const Rows rows = *picked;
  out->count = rows.count;
  out->width = rows.width;
  with_type(rows.values, rows.dtype, [&](auto* values) {
    if (panel == kQueryPanel)
      pack_panels<kQueryPanel>(values, rows, out->values);
    else
      pack_panels<kRowPanel>(values, rows, out->values);
  });
}

inline void pack_with_squares(const Rows* rows, int panel, Packed* out) {
  pack(rows, panel, out);
  // The term ignores the query and the parameters, so any `width` readable numbers will do.
  const Params none = {};
  const Query unused(out->values, none, rows->width);
  with_type(rows->values, rows->dtype, [&](auto* values) {
    for (int64_t i = 0; i < rows->count; ++i)
      out->squares[i] = fold_row<RowSquares>(unused, row_at(values, *rows, i), rows->end);
  });
  for (int64_t i = rows->count, end = round_up(i, panel); i < end; ++i)
    out->squares[i] = out->squares[i - 1];
}

using Sums = Vec[kQueryPanel][kRowVecs];

template <class F>
KNNCORE_NOINLINE void sum_panels(const Params& given, const double* queries, const double* rows,
                                 int64_t width, Sums* partials) {
  const Params params = given;
  _Pragma("GCC unroll 1")
  for (int partial = 0; partial < kPartials; ++partial) {
    Sums sums;
    KNNCORE_UNROLL
    for (int i = 0; i < kQueryPanel * kRowVecs; ++i) sums[i / kRowVecs][i % kRowVecs] = Vec{};
    for (int64_t j = partial; j < width;
         j += kPartials, queries += kQueryPanel, rows += kRowPanel) {
      const Column column{splat(F::uses_weights && params.weights ? params.weights[j] : 1),
                          splat(F::uses_spans ? params.spans[j] : 0)};
      KNNCORE_UNROLL
      for (int q = 0; q < kQueryPanel; ++q) {
        KNNCORE_UNROLL
        for (int v = 0; v < kRowVecs; ++v) {
          const Vec term = F::term(splat(queries[q]), load(rows + v * kLanes), column, params);
          sums[q][v] = F::combine(sums[q][v], term);
        }
      }
    }
    KNNCORE_UNROLL
    for (int q = 0; q < kQueryPanel; ++q) {
      KNNCORE_UNROLL
      for (int v = 0; v < kRowVecs; ++v) partials[partial][q][v] = sums[q][v];
    }
  }
}

struct ForQueries {
  Vec of[kQueryPanel];
};

constexpr int64_t kNarrow = 2 * kPartials;

// With at most two columns to a partial sum, storing the eight would cost more than their terms. So
// they are made in the order that they are combined in, for one vector of rows. Empty ones are left
// out: that changes at most the sign of a zero, which the caller restores.
template <class F>
KNNCORE_INLINE ForQueries sum_narrow(const Params& params, const double* queries,
                                     const double* rows, int64_t width) {
  const auto combine = [](ForQueries a, ForQueries b) __attribute__((always_inline)) {
    KNNCORE_UNROLL
    for (int q = 0; q < kQueryPanel; ++q) a.of[q] = F::combine(a.of[q], b.of[q]);
    return a;
  };
  const auto terms = [&](const double* u, const double* x) __attribute__((always_inline)) {
    ForQueries some;
    KNNCORE_UNROLL
    for (int q = 0; q < kQueryPanel; ++q)
      some.of[q] = F::term(splat(u[q]), load(x), Column{}, params);
    return some;
  };
  const auto partial = [&](int64_t p) __attribute__((always_inline)) {
    const int64_t place = p + min(p, max<int64_t>(width - kPartials, 0));
    const double *u = queries + place * kQueryPanel, *x = rows + place * kRowPanel;
    const ForQueries first = terms(u, x);
    return p + kPartials < width ? combine(first, terms(u + kQueryPanel, x + kRowPanel)) : first;
  };
  const auto by = [&](int step, auto inner) {
    return [=](int64_t p) __attribute__((always_inline)) {
      const ForQueries first = inner(p);
      return p + step < width ? combine(first, inner(p + step)) : first;
    };
  };
  return by(1, by(2, by(4, partial)))(0);
}

// `out` has room for whole panels both ways.
template <class M, bool Narrow>
KNNCORE_INLINE bool fill_tile(const Params& given, const Packed queries, const Packed rows,
                              double* out, int64_t stride) {
  const Params params = given;
  const int64_t width = rows.width;
  Vec total = {};  // NaN if any result is.
  const auto finish = [&](int64_t query, int64_t row, Vec sum, Vec second)
      __attribute__((always_inline)) {
    const Vec uu = M::uses_squares ? splat(queries.squares[query]) : Vec{};
    const Vec vv = M::uses_squares ? load(rows.squares + row) : Vec{};
    const Vec result = M::finish({sum, second, uu, vv}, params);
    if constexpr (M::has_rescue) total += result;
    write(out + query * stride + row, result * params.sign);
  };
  for (int64_t query = 0; query < queries.count; query += kQueryPanel)
    for (int64_t row = 0; row < rows.count; row += kRowPanel) {
      const double *u = queries.values + query * width, *x = rows.values + row * width;
      if constexpr (Narrow) {
        // With a constant bound, GCC would unroll this loop in spite of any pragma.
        const int64_t end = min(row + kRowPanel, rows.count);
        for (int64_t first = row; first < end; first += kLanes, x += kLanes) {
          ForQueries sums = sum_narrow<MainFold<M>>(params, u, x, width), seconds = {};
          if constexpr (M::has_second) seconds = sum_narrow<SecondFold<M>>(params, u, x, width);
          KNNCORE_UNROLL
          for (int q = 0; q < kQueryPanel; ++q)
            finish(query + q, first, sums.of[q] + 0.0, seconds.of[q]);
        }
      } else {
        // `out` may be the caller's result matrix, which is not in the cache.
        for (int q = 0; q < kQueryPanel; ++q)
          prefetch(out + (query + q) * stride + row, kRowPanel * sizeof(double));
        Sums partials[kPartials], seconds[kPartials];
        sum_panels<MainFold<M>>(given, u, x, width, partials);
        if constexpr (M::has_second) sum_panels<SecondFold<M>>(given, u, x, width, seconds);
        _Pragma("GCC unroll 1")
        for (int q = 0; q < kQueryPanel; ++q) {
          KNNCORE_UNROLL
          for (int v = 0; v < kRowVecs; ++v) {
            const Vec sum = fold_partials([&](int p) { return partials[p][q][v]; },
                                          [](Vec a, Vec b) { return M::combine(a, b); });
            const auto second = [&](int p) { return M::has_second ? seconds[p][q][v] : Vec{}; };
            finish(query + q, row + v * kLanes, sum, fold_partials(second, kAdd));
          }
        }
      }
    }
  return any_nan(total);
}

template <class M>
bool tile(const Params* params, const Packed* queries, const Packed* rows, double* out,
          int64_t stride) {
  // Terms with weights or spans take longer than storing the partial sums.
  if constexpr (!M::uses_weights && !M::uses_spans)
    if (rows->width <= kNarrow) return fill_tile<M, true>(*params, *queries, *rows, out, stride);
  return fill_tile<M, false>(*params, *queries, *rows, out, stride);
}

}  // namespace
}  // namespace knncore
