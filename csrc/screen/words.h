// The transient screen's kernels: 16-bit codes, made from a few rows while they are in cache.
// knncore/_kernels/screen/transient.pyx has the bound.
//
// A chunk's codes have a norm of at most 32767 on both sides. So by Cauchy-Schwarz every partial
// sum of their products is below 2^30, and the chunks' totals add exactly in float64.
#pragma once

#include "geometry/points.h"

namespace knncore {
namespace {

using WordSums = Lanes<int32_t>;
constexpr int kWordLanes = 2 * kLanes;
constexpr int kWordRows = kLanes == 8 ? 12 : 6;  // With two vectors of queries, they fill a tile.

// Adds to each lane the products of its two 16-bit halves.
template <bool Vnni>
KNNCORE_INLINE void add_word_products(WordSums& sum, WordSums a, WordSums b) {
#if KNNCORE_VECTOR_BYTES > 16
  WordSums products;  // Left to itself the compiler makes all products first, and spills.
  if constexpr (Vnni)
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  else
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+v"(sum), "=&v"(products)
                 : "v"(a), "v"(b));
#else
  const auto low = [](WordSums x) { return WordSums(Lanes<uint32_t>(x) << 16) >> 16; };
  sum += low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
}

// Each is rounded to the nearest whole number.
KNNCORE_INLINE void store_words(int16_t* to, Vec x) {
#if KNNCORE_VECTOR_BYTES == 64
  write(to, _mm256_cvtepi32_epi16(_mm512_cvtpd_epi32(x)));
#elif KNNCORE_VECTOR_BYTES == 32
  const __m128i whole = _mm256_cvtpd_epi32(x);
  write(to, _mm_cvtsi128_si64(_mm_packs_epi32(whole, whole)));
#else
  for (int i = 0; i < kLanes; ++i) to[i] = int16_t((x[i] + 0x1.8p52) - 0x1.8p52);
#endif
}

template <class T>
KNNCORE_INLINE void round_to_words(const T* row, int64_t width, const double* centre,
                                   int16_t* codes, WordPoint* out, const T* upcoming) {
  const int64_t whole = width / 8 * 8;
  double total = 0, fullest = 0;
  for (int64_t first = 0; first < width; first += kWordChunk) {
    const int64_t end = min(first + kWordChunk, width), vectors_end = min(end, whole);
    const auto square_at = [&](int64_t j) { return square(load(row + j) - load(centre + j)); };
    Vec sums[4] = {};
    int64_t j = first;
    for (; j + 4 * kLanes <= vectors_end; j += 4 * kLanes) {
      KNNCORE_UNROLL
      for (int v = 0; v < 4; ++v) sums[v] += square_at(j + v * kLanes);
    }
    for (; j < vectors_end; j += kLanes) sums[0] += square_at(j);
    double sum = sum_of((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; j < end; ++j) sum += square(row[j] - centre[j]);
    total += sum;
    fullest = max(fullest, sum);
  }
  *out = {total, max(__builtin_sqrt(fullest) * (1.0 / kWordNorm), kFinestStep)};
  const double per_step = 1 / out->step;
  for (int64_t j = 0; j < whole; j += kLanes) {
    __builtin_prefetch(upcoming + j, 0, 2);
    store_words(codes + j, (load(row + j) - load(centre + j)) * per_step);
  }
  for (int64_t j = whole; j < width; ++j)
    codes[j] = int16_t(((row[j] - centre[j]) * per_step + 0x1.8p52) - 0x1.8p52);
}

void encode_words(const Rows* given, const double* centre, int16_t* codes, int64_t stride,
                  WordPoint* points) {
  const Rows rows = *given;
  const int64_t ahead = 1 + 1024 / rows.width;
  with_type(rows.values, rows.dtype, [&](auto* values) {
    for (int64_t i = 0; i < rows.count; ++i) {
      const auto* row = row_at(values, rows, i);
      const bool more = static_cast<decltype(row)>(rows.end) - row > (ahead + 1) * rows.width;
      round_to_words(row, rows.width, centre, codes + i * stride, points + i,
                     row + more * ahead * rows.width);
    }
  });
}

KNNCORE_INLINE void add_as_doubles(double* to, WordSums sums, bool is_first) {
  typedef int32_t Half __attribute__((vector_size(KNNCORE_VECTOR_BYTES / 2)));
  KNNCORE_UNROLL
  for (int half = 0; half < 2; ++half) {
    const Half some = read<Half>(reinterpret_cast<const Half*>(&sums) + half);
#if KNNCORE_VECTOR_BYTES == 64
    const Vec widened = _mm512_cvtepi32_pd(__m256i(some));
#elif KNNCORE_VECTOR_BYTES == 32
    const Vec widened = _mm256_cvtepi32_pd(__m128i(some));
#else
    const Vec widened = __builtin_convertvector(some, Vec);
#endif
    write(to + half * kLanes, is_first ? widened : widened + load(to + half * kLanes));
  }
}

// One chunk of kWordRows rows against `Vecs` vectors of queries.
template <bool Vnni, int Vecs>
KNNCORE_NOINLINE void word_tile(const WordSweep& job, int64_t row, int64_t query, int64_t first) {
  const int64_t stride = job.stride, end = min(first + kWordChunk, stride);
  const int16_t* codes = job.codes + row * stride + first;
  const int16_t* probes = job.probes + query / kWordQueries * kWordQueries * stride +
                          first * kWordQueries + 2 * (query % kWordQueries);
  WordSums sums[kWordRows][Vecs];
  KNNCORE_UNROLL
  for (int i = 0; i < kWordRows * Vecs; ++i) sums[i / Vecs][i % Vecs] = WordSums{};
  int64_t j = first;
  do {
    WordSums queries[Vecs];
    KNNCORE_UNROLL
    for (int v = 0; v < Vecs; ++v) queries[v] = read<WordSums>(probes + 2 * kWordLanes * v);
    KNNCORE_UNROLL
    for (int i = 0; i < kWordRows; ++i) {
      const WordSums pair = WordSums{} + read<int32_t>(codes + i * stride);
      KNNCORE_UNROLL
      for (int v = 0; v < Vecs; ++v) add_word_products<Vnni>(sums[i][v], pair, queries[v]);
    }
    codes += 2, probes += 2 * kWordQueries;
  } while ((j += 2) < end);
  double* dots = job.bounds + row * job.n_probes + query;
  const int64_t n_probes = job.n_probes;
  KNNCORE_UNROLL
  for (int i = 0; i < kWordRows * Vecs; ++i)
    add_as_doubles(dots + i / Vecs * n_probes + i % Vecs * kWordLanes, sums[i / Vecs][i % Vecs],
                   first == 0);
}

template <bool Vnni>
void sweep_words(const WordSweep* given) {
  const WordSweep job = *given;
  for (int64_t first = 0; first < job.stride; first += kWordChunk)
    for (int64_t query = 0; query < job.n_probes; query += 2 * kWordLanes)
      for (int64_t row = 0; row < job.count; row += kWordRows)
        (job.n_probes - query > kWordLanes ? word_tile<Vnni, 2>
                                           : word_tile<Vnni, 1>)(job, row, query, first);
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
