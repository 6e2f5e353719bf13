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

template <class M>
KNNCORE_INLINE void sum_panels(const Params& params, const double* queries, const double* rows,
                               int64_t width, Sums* partials) {
  _Pragma("GCC unroll 1")
  for (int partial = 0; partial < kPartials; ++partial) {
    Sums sums = {};
    for (int64_t j = partial; j < width;
         j += kPartials, queries += kQueryPanel, rows += kRowPanel) {
      const Column column{M::uses_weights ? splat(params.weights[j]) : Vec{},
                          M::uses_periods ? splat(params.periods[j]) : Vec{}};
      KNNCORE_UNROLL
      for (int q = 0; q < kQueryPanel; ++q) {
        KNNCORE_UNROLL
        for (int v = 0; v < kRowVecs; ++v)
          sums[q][v] = M::combine(
              sums[q][v], M::term(splat(queries[q]), load(rows + v * kLanes), column, params));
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
      Sums partials[kPartials];
      sum_panels<M>(params, queries->values + query * width, rows->values + row * width, width,
                    partials);
      KNNCORE_UNROLL
      for (int q = 0; q < kQueryPanel; ++q) {
        KNNCORE_UNROLL
        for (int v = 0; v < kRowVecs; ++v) {
          const auto halves = [&](int p) {
            return M::combine(partials[p][q][v], partials[p + 4][q][v]);
          };
          const Vec sum =
              M::combine(M::combine(halves(0), halves(2)), M::combine(halves(1), halves(3)));
          const Vec uu = M::uses_squares ? splat(queries->squares[query + q]) : Vec{};
          const Vec vv = M::uses_squares ? load(rows->squares + row + v * kLanes) : Vec{};
          const Vec result = M::finish(sum, uu, vv, params);
          if constexpr (M::has_rescue) total += result;
          write(out + (query + q) * stride + row + v * kLanes, result * params.sign);
        }
      }
    }
  return any_nan(total);
}

}  // namespace
}  // namespace knncore
