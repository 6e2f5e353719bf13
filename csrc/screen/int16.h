// The 16-bit screen's kernels.
// knncore/_kernels/screen/int16.pyx has the bound.
//
// A chunk's codes have a norm of at most 32767 on both sides. So by Cauchy-Schwarz every partial
// sum of their products is below 2^30, and the chunks' totals add exactly in float64.
#pragma once

#include "geometry/points.h"

namespace knncore {
namespace {

using Int16Sums = Lanes<int32_t>;
constexpr int kInt16Lanes = 2 * kLanes;
constexpr int kInt16Rows = kLanes == 8 ? 12 : 6;  // With two vectors of queries, they fill a tile.

// Adds to each lane the products of its two 16-bit halves.
template <bool Vnni>
KNNCORE_INLINE void add_int16_products(Int16Sums& sum, Int16Sums a, Int16Sums b) {
#if KNNCORE_VECTOR_BYTES > 16
  Int16Sums products;  // Left to itself the compiler makes all products first, and spills.
  if constexpr (Vnni)
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  else
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(sum), "=&v"(products)
                 : "v"(a), "v"(b));
#else
  const auto low = [](Int16Sums x) { return Int16Sums(Lanes<uint32_t>(x) << 16) >> 16; };
  sum += low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
}

// Each is rounded to the nearest whole number.
KNNCORE_INLINE void store_int16(int16_t* to, Vec x) {
#if KNNCORE_VECTOR_BYTES == 64
  write(to, _mm256_cvtepi32_epi16(_mm512_cvtpd_epi32(x)));
#elif KNNCORE_VECTOR_BYTES == 32
  const __m128i whole = _mm256_cvtpd_epi32(x);
  write(to, _mm_cvtsi128_si64(_mm_packs_epi32(whole, whole)));
#else
  for (int i = 0; i < kLanes; ++i) to[i] = int16_t((x[i] + 0x1.8p52) - 0x1.8p52);
#endif
}

// Lane i of each is for rows[i]. Taking kLanes rows at once spreads the cost of adding up lanes.
template <class T>
KNNCORE_INLINE void measure_for_int16(const T* const* rows, int64_t width, const double* centre,
                                      Vec& squares, Vec& steps) {
  Vec fullest = squares = Vec{};
  for (int64_t first = 0; first < width; first += kInt16Chunk) {
    const int64_t end = min(first + kInt16Chunk, width);
    Vec sums[kLanes] = {};
    int64_t j = first;
    for (; j + kLanes <= end; j += kLanes) {
      KNNCORE_UNROLL
      for (int i = 0; i < kLanes; ++i) sums[i] += square(load(rows[i] + j) - load(centre + j));
    }
    Vec sum = fold_lanes<kLanes>(sums, [](Vec a, Vec b) { return a + b; });
    for (; j < end; ++j) {
      Vec column;
      KNNCORE_UNROLL
      for (int i = 0; i < kLanes; ++i) column[i] = rows[i][j];
      sum += square(column - centre[j]);
    }
    squares += sum;
    fullest = max(fullest, sum);
  }
  steps = max(sqrt(fullest) * (1.0 / kInt16Norm), splat(kFinestStep));
}

template <class T>
KNNCORE_INLINE void round_to_int16(const T* row, int64_t width, const double* centre,
                                   double per_step, int16_t* codes, const T* upcoming) {
  const auto round_at = [&](int64_t j) {
    __builtin_prefetch(upcoming + j, 0, 2);
    store_int16(codes + j, (load(row + j) - load(centre + j)) * per_step);
  };
  if (width < kLanes) {
    for (int64_t j = 0; j < width; ++j)
      codes[j] = int16_t(((row[j] - centre[j]) * per_step + 0x1.8p52) - 0x1.8p52);
    return;
  }
  for (int64_t j = 0; j < width - kLanes; j += kLanes) round_at(j);
  round_at(width - kLanes);
}

void encode_int16(const Rows* given, const double* centre, int16_t* codes, int64_t stride,
                  Int16Point* points) {
  const Rows rows = *given;
  const int64_t ahead = kLanes * (1 + 128 / rows.width);
  with_type(rows.values, rows.dtype, [&](auto* values) {
    for (int64_t first = 0; first < rows.count; first += kLanes) {
      decltype(values) row[kLanes];
      for (int i = 0; i < kLanes; ++i)
        row[i] = row_at(values, rows, min(first + i, rows.count - 1));
      Vec squares, steps;
      measure_for_int16(row, rows.width, centre, squares, steps);
      const Vec per_step = 1 / steps;
      for (int i = 0; i < min<int64_t>(kLanes, rows.count - first); ++i) {
        const bool more =
            static_cast<decltype(values)>(rows.end) - row[i] > (ahead + 1) * rows.width;
        const auto* upcoming = rows.picks
                                   ? row_at(values, rows, min(first + i + kLanes, rows.count - 1))
                                   : row[i] + more * ahead * rows.width;
        points[first + i] = {squares[i], steps[i]};
        round_to_int16(row[i], rows.width, centre, per_step[i], codes + (first + i) * stride,
                       upcoming);
      }
    }
  });
}

template <bool kIsFirst>
KNNCORE_INLINE void add_as_doubles(double* to, Int16Sums sums) {
#if KNNCORE_VECTOR_BYTES == 64
  const Vec low = _mm512_cvtepi32_pd(_mm512_castsi512_si256(__m512i(sums)));
  const Vec high = _mm512_cvtepi32_pd(_mm512_extracti64x4_epi64(__m512i(sums), 1));
#elif KNNCORE_VECTOR_BYTES == 32
  const Vec low = _mm256_cvtepi32_pd(_mm256_castsi256_si128(__m256i(sums)));
  const Vec high = _mm256_cvtepi32_pd(_mm256_extracti128_si256(__m256i(sums), 1));
#else
  const Vec low = {double(sums[0]), double(sums[1])}, high = {double(sums[2]), double(sums[3])};
#endif
  write(to, kIsFirst ? low : low + load(to));
  write(to + kLanes, kIsFirst ? high : high + load(to + kLanes));
}

// One chunk of kInt16Rows rows against `Vecs` vectors of queries.
template <bool Vnni, int Vecs, bool kIsFirst>
KNNCORE_NOINLINE void int16_tile(const Int16Sweep& job, int64_t row, int64_t query, int64_t first) {
  const int64_t stride = job.stride, end = min(first + kInt16Chunk, stride);
  const int16_t* codes = job.codes + row * stride + first;
  const int16_t* probes = job.probes + query / kInt16Queries * kInt16Queries * stride +
                          first * kInt16Queries + 2 * (query % kInt16Queries);
  Int16Sums sums[kInt16Rows][Vecs];
  KNNCORE_UNROLL
  for (int i = 0; i < kInt16Rows; ++i) {
    KNNCORE_UNROLL
    for (int v = 0; v < Vecs; ++v) sums[i][v] = Int16Sums{};
  }
  // Wide rows' codes are not in cache. Each panel of queries fetches some lines of the next chunk.
  constexpr uint64_t kLine = 32, kLines = kInt16Chunk / kLine;
  const uint64_t n_panels = (job.n_probes - 1) / (2 * kInt16Lanes) + 1;
  const int16_t* next = codes + kInt16Chunk;
  uint64_t line = query / (2 * kInt16Lanes);
  int64_t j = first;
  do {
    Int16Sums queries[Vecs];
    KNNCORE_UNROLL
    for (int v = 0; v < Vecs; ++v) queries[v] = read<Int16Sums>(probes + 2 * kInt16Lanes * v);
    KNNCORE_UNROLL
    for (int i = 0; i < kInt16Rows; ++i) {
      const Int16Sums pair = Int16Sums{} + read<int32_t>(codes + i * stride);
      KNNCORE_UNROLL
      for (int v = 0; v < Vecs; ++v) add_int16_products<Vnni>(sums[i][v], pair, queries[v]);
    }
    if (!kIsFirst && line < kInt16Rows * kLines) {
      __builtin_prefetch(next + line / kLines * stride + line % kLines * kLine, 0, 2);
      line += n_panels;
    }
    codes += 2, probes += 2 * kInt16Queries;
  } while ((j += 2) < end);
#if KNNCORE_VECTOR_BYTES > 16
  // Without this, GCC keeps the sums in memory inside the loop.
  KNNCORE_UNROLL
  for (int i = 0; i < kInt16Rows; ++i) {
    KNNCORE_UNROLL
    for (int v = 0; v < Vecs; ++v) asm volatile("" : "+v"(sums[i][v]));
  }
#endif
  double* dots = job.bounds + row * job.n_probes + query;
  const int64_t n_probes = job.n_probes;
  KNNCORE_UNROLL
  for (int i = 0; i < kInt16Rows; ++i) {
    KNNCORE_UNROLL
    for (int v = 0; v < Vecs; ++v)
      add_as_doubles<kIsFirst>(dots + i * n_probes + v * kInt16Lanes, sums[i][v]);
  }
}

template <bool Vnni>
void sweep_int16(const Int16Sweep* given) {
  const Int16Sweep job = *given;
  for (int64_t first = 0; first < job.stride; first += kInt16Chunk)
    for (int64_t query = 0; query < job.n_probes; query += 2 * kInt16Lanes) {
      const auto tile = job.n_probes - query > kInt16Lanes
                            ? (first ? int16_tile<Vnni, 2, false> : int16_tile<Vnni, 2, true>)
                            : (first ? int16_tile<Vnni, 1, false> : int16_tile<Vnni, 1, true>);
      for (int64_t row = 0; row < job.count; row += kInt16Rows) tile(job, row, query, first);
    }
  for (int64_t query = 0; query < job.n_probes; query += kLanes) {
    const Vec squares = load(job.squares + query), steps = 2 * load(job.steps + query);
    const Vec limits = load(job.limits + query);
    Words kept = {};
    for (int64_t row = job.count - 1; row >= 0; --row) {
      double* cell = job.bounds + row * job.n_probes + query;
      const Vec bounds = (squares + job.points[row].squares) * job.shrink -
                         steps * job.points[row].step * (load(cell) + job.slack);
      write(cell, bounds);
      kept = kept + kept - Words(bounds <= limits);
    }
    write(job.kept + query, kept);
  }
}

}  // namespace
}  // namespace knncore
