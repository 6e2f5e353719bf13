// The one distance between many queries and many rows.
//
// The lanes of a vector are different rows here, and the eight partial sums are made one after
// another. The order of every addition is that of distance_line.h, so the bits are too.
#pragma once

#include "distance_line.h"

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
    prefetch_picks(values, rows, first + Panel, Panel);
    const T* row[Panel];
    for (int i = 0; i < Panel; ++i) row[i] = row_at(values, rows, min(first + i, rows.count - 1));
    for (int partial = 0; partial < kPartials; ++partial)
      for (int64_t j = partial; j < rows.width; j += kPartials, to += Panel) {
        KNNCORE_UNROLL
        for (int i = 0; i < Panel; ++i) to[i] = row[i][j];
      }
  }
}

template <bool WithSquares>
void pack(const Rows* picked, int panel, Packed* out) {
  const Rows rows = *picked;
  out->count = rows.count;
  out->width = rows.width;
  with_type(rows.values, rows.dtype, [&](auto* values) {
    if (panel == kQueryPanel)
      pack_panels<kQueryPanel>(values, rows, out->values);
    else
      pack_panels<kRowPanel>(values, rows, out->values);
    if constexpr (WithSquares) {
      // The term ignores its query, so any `width` readable numbers will do for one.
      const Query unused(out->values, nullptr, rows.width);
      for (int64_t i = 0; i < round_up(rows.count, panel); ++i) {
        const auto* row = row_at(values, rows, min(i, rows.count - 1));
        out->squares[i] = fold_columns<1, Sum>(
            unused, &row, rows.end, [](Vec, Vec v, Column) { return v * v; }, kAdd)[0];
      }
    }
  });
}

using Sums = Vec[kQueryPanel][kRowVecs];

template <class M, bool Second>
KNNCORE_INLINE void sum_panels(const Params& params, const double* queries, const double* rows,
                               int64_t width, Sums* partials) {
  _Pragma("GCC unroll 1")
  for (int partial = 0; partial < kPartials; ++partial) {
    Sums sums = {};
    for (int64_t j = partial; j < width;
         j += kPartials, queries += kQueryPanel, rows += kRowPanel) {
      const Column column{splat(M::uses_weights && params.weights ? params.weights[j] : 1),
                          splat(M::uses_spans ? params.spans[j] : 0)};
      KNNCORE_UNROLL
      for (int q = 0; q < kQueryPanel; ++q) {
        KNNCORE_UNROLL
        for (int v = 0; v < kRowVecs; ++v) {
          const Vec u = splat(queries[q]), x = load(rows + v * kLanes);
          if constexpr (Second)
            sums[q][v] += M::second(u, x, column);
          else
            sums[q][v] = M::combine(sums[q][v], M::term(u, x, column, params));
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

// `out` has room for whole panels both ways.
template <class M>
bool tile(const Params* given, const Packed* queries, const Packed* rows, double* out,
          int64_t stride) {
  const Params params = *given;
  const int64_t width = rows->width, n_queries = queries->count, n_rows = rows->count;
  Vec total = {};  // NaN if any result is.
  for (int64_t query = 0; query < n_queries; query += kQueryPanel)
    for (int64_t row = 0; row < n_rows; row += kRowPanel) {
      const double *u = queries->values + query * width, *x = rows->values + row * width;
      Sums partials[kPartials], seconds[kPartials];
      sum_panels<M, false>(params, u, x, width, partials);
      if constexpr (M::has_second) sum_panels<M, true>(params, u, x, width, seconds);
      KNNCORE_UNROLL
      for (int q = 0; q < kQueryPanel; ++q) {
        KNNCORE_UNROLL
        for (int v = 0; v < kRowVecs; ++v) {
          Totals totals = {};
          totals.sum = fold_partials([&](int p) { return partials[p][q][v]; },
                                     [](Vec a, Vec b) { return M::combine(a, b); });
          if constexpr (M::has_second)
            totals.second = fold_partials([&](int p) { return seconds[p][q][v]; }, kAdd);
          if constexpr (M::uses_squares) {
            totals.uu = splat(queries->squares[query + q]);
            totals.vv = load(rows->squares + row + v * kLanes);
          }
          const Vec result = M::finish(totals, params);
          if constexpr (M::has_rescue) total += result;
          write(out + (query + q) * stride + row + v * kLanes, result * params.sign);
        }
      }
    }
  return any_nan(total);
}

}  // namespace
}  // namespace knncore
