// The Euclidean sweep engine for AVX-512 VNNI: exact 32-bit dot products, 16 rows to a vector.
//
// Rows are stored as 1..255. The accumulator starts at -128 * (sum of the query's codes), which
// cancels that offset.
#pragma once

#include "screen/sweep.h"

namespace knncore {
namespace {

struct VnniEngine : PlainEngine {
  using Norm = EuclideanNorm;
  static constexpr const char* kInstruction = "VNNI";
  static constexpr int kPeak = 127, kRows = 64, kProbes = 6, kGroup = 4, kRowOffset = 128;
  static constexpr bool kHasVnni = true;
  static constexpr int kVecs = kRows / 16;

  struct Gate {
    const int8_t* codes;
    int32_t start;
    FloatBar bar;

    void set(const Probe& probe, const CodeShape& shape) {
      codes = static_cast<const int8_t*>(probe.codes);
      start = read<int32_t>(codes + shape.padded);
      bar = FloatBar::below(probe);
    }
  };

  static void store_probe(const CodeShape* shape, const int8_t* codes, void* probe) {
    int32_t sum = 0;
    for (int64_t j = 0; j < shape->padded; ++j) sum += codes[j];
    memcpy(probe, codes, shape->padded);
    write<int32_t>(static_cast<char*>(probe) + shape->padded, -kRowOffset * sum);
  }

  // With the intrinsic, GCC copies each accumulator to another register and back.
  static KNNCORE_INLINE void add_products(__m512i& sum, __m512i rows, __m512i query) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(rows), "v"(query));
  }

  // A bit for each score that reaches its bar.
  static KNNCORE_INLINE uint64_t reaching(__m512i scores, __m256i ranks, const FloatBar& bar) {
    const __m512 bars = _mm512_fmadd_ps(_mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(ranks)),
                                        _mm512_set1_ps(bar.rise), _mm512_set1_ps(bar.floor));
    return _mm512_cmp_ps_mask(_mm512_cvtepi32_ps(scores), bars, _CMP_GE_OQ);
  }

  template <int Probes>
  static KNNCORE_INLINE Record<VnniEngine>* tile(const CodeShape& shape, const uint8_t* panel,
                                                 const uint16_t* ranks, const Gate* gates,
                                                 int32_t row, Record<VnniEngine>* record) {
    __m512i sums[Probes][kVecs];
    load_late(gates);
    KNNCORE_UNROLL
    for (int q = 0; q < Probes; ++q) {
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) sums[q][v] = _mm512_set1_epi32(gates[q].start);
    }
    int64_t j = 0;
    do {
      __m512i rows[kVecs];
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) rows[v] = read<__m512i>(panel + j * kRows + 64 * v);
      KNNCORE_UNROLL
      for (int q = 0; q < Probes; ++q) {
        const __m512i query = _mm512_set1_epi32(read<int32_t>(gates[q].codes + j));
        KNNCORE_UNROLL
        for (int v = 0; v < kVecs; ++v) add_products(sums[q][v], rows[v], query);
      }
    } while ((j += kGroup) < shape.stored);

    // Without this, GCC spills the sums inside the loop, for the sake of the branches below.
    KNNCORE_UNROLL
    for (int q = 0; q < Probes; ++q) {
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) asm volatile("" : "+v"(sums[q][v]));
    }
    __m256i least = read<__m256i>(ranks);
    KNNCORE_UNROLL
    for (int v = 1; v < kVecs; ++v) least = _mm256_min_epu16(least, read<__m256i>(ranks + 16 * v));
    KNNCORE_UNROLL
    for (int q = 0; q < Probes; ++q) {
      __m512i best = sums[q][0];
      KNNCORE_UNROLL
      for (int v = 1; v < kVecs; ++v) best = _mm512_max_epi32(best, sums[q][v]);
      if (__builtin_expect(!reaching(best, least, gates[q].bar), 1)) continue;
      uint64_t bits = 0;
      load_late(ranks);
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        bits |= reaching(sums[q][v], read<__m256i>(ranks + 16 * v), gates[q].bar) << 16 * v;
        write(record->scores + 16 * v, sums[q][v]);
      }
      record = record->keep_if_any(bits, row, q);
    }
    return record;
  }
};

}  // namespace
}  // namespace knncore
