// The Euclidean sweep engine for AVX2, and for AVX-512 without VNNI, wholly in 16-bit lanes.
//
// Why it is exact:
// - `maddubs` adds two products and saturates. Rows are stored as 0..180 and queries as -90..90, so
//   the sum is at most 2 * 180 * 90 = 32400 in magnitude and never saturates.
// - A chunk's codes have a norm of at most 181 on both sides, so by Cauchy-Schwarz their dot
//   product is at most 32761 in magnitude. The accumulator starts at -90 * (sum of the query's
//   codes), which cancels the rows' offset modulo 2^16. It may wrap on the way, but still ends at
//   that dot product.
// - With c chunks, each dot product is shifted right by s bits, 2^s >= c, so that the total fits
//   too. The shifts drop at most c * (2^s - 1), which is taken off the bar and added to the score.
#pragma once

#include "screen/sweep.h"

namespace knncore {
namespace {

struct MaddubsEngine {
  using Norm = EuclideanNorm;
  static constexpr const char* kInstruction = "maddubs";
  using Score = int16_t;
  using Shorts = Lanes<long long>;  // The type that the intrinsics take.
  static constexpr int kPerVector = sizeof(Shorts) / sizeof(Score);
  static constexpr int kPeak = 90, kChunkNorm = 181, kRows = 2 * kPerVector, kProbes = 6,
                       kGroup = 2, kRowOffset = 90;
  static constexpr double kLowest = -0x1p30;
  static constexpr bool kHasVnni = false;

  struct Gate {
    const uint32_t* pairs;   // Each pair of codes twice: only 32-bit broadcasts are pure loads.
    const uint32_t* starts;  // Each chunk's initial accumulator value, twice.
    uint32_t floor, rise;
    int shift, dropped;

    void set(const Probe& probe, const CodeShape& shape) {
      pairs = static_cast<const uint32_t*>(probe.codes);
      starts = pairs + shape.padded / 2;
      shift = dropped = 0;
      if (shape.chunk < shape.stored) {
        const int chunks = int(shape.stored + shape.chunk - 1) / int(shape.chunk);
        shift = 32 - __builtin_clz(chunks - 1);
        dropped = chunks * ((1 << shift) - 1);
      }
      const int bar = (whole_below(probe.floor) - dropped) >> shift;
      const bool open = bar < INT16_MIN;
      floor = twice(open ? INT16_MIN : min(bar, int(INT16_MAX)));
      rise = twice(open ? 0 : min(int(min(probe.rise, 0x1p30)) >> shift, int(INT16_MAX)));
    }
  };

  static uint32_t twice(int value) { return uint16_t(value) * 0x10001u; }
  static KNNCORE_INLINE Shorts broadcast(uint32_t value) {
    return KNNCORE_MM(set1_epi32)(int(value));
  }

  static void store_probe(const CodeShape* shape, const int8_t* codes, void* probe) {
    uint32_t* pairs = static_cast<uint32_t*>(probe);
    uint32_t* start = pairs + shape->padded / 2;
    for (int64_t first = 0; first < shape->padded; first += shape->chunk) {
      __m128i sum = _mm_setzero_si128();
      for (int64_t j = first; j < min(first + shape->chunk, shape->padded); j += 8) {
        const __m128i eight = _mm_cvtsi64_si128(read<int64_t>(codes + j));
        write(pairs + j / 2, _mm_unpacklo_epi16(eight, eight));
        sum = _mm_add_epi16(sum, _mm_maddubs_epi16(_mm_set1_epi8(kRowOffset), eight));
      }
      sum = _mm_hadd_epi16(sum, sum);
      *start++ = twice(-(_mm_extract_epi16(sum, 0) + _mm_extract_epi16(sum, 1)));
    }
  }

#if KNNCORE_VECTOR_BYTES == 64
  static int row_of_bit(int bit) { return bit; }
  static KNNCORE_INLINE uint64_t at_least(const Shorts (&sums)[2], const Shorts (&bars)[2]) {
    return _mm512_kunpackd(_mm512_cmpge_epi16_mask(sums[1], bars[1]),
                           _mm512_cmpge_epi16_mask(sums[0], bars[0]));
  }
  static KNNCORE_INLINE bool all_below(Shorts sums, Shorts bars) {
    return !_mm512_cmpge_epi16_mask(sums, bars);
  }
#else
  // Packing two compare results interleaves their 128-bit halves.
  static int row_of_bit(int bit) { return (bit & 7) | (bit & 8) << 1 | (bit & 16) >> 1; }
  static KNNCORE_INLINE uint64_t at_least(const Shorts (&sums)[2], const Shorts (&bars)[2]) {
    return ~uint32_t(_mm256_movemask_epi8(_mm256_packs_epi16(
        _mm256_cmpgt_epi16(bars[0], sums[0]), _mm256_cmpgt_epi16(bars[1], sums[1]))));
  }
  static KNNCORE_INLINE bool all_below(Shorts sums, Shorts bars) {
    return _mm256_movemask_epi8(_mm256_cmpgt_epi16(bars, sums)) == -1;
  }
#endif

  static int32_t score_of(const Score* scores, int row, const Gate& gate) {
    return scores[row] * (1 << gate.shift) + gate.dropped;
  }

  // Left to itself the compiler makes all products first, or without `volatile` all broadcasts,
  // and spills the accumulators.
  static KNNCORE_INLINE void add_products(Shorts& sum, Shorts rows, Shorts query) {
    Shorts products;
    asm volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                 : "+v"(sum), "=&v"(products)
                 : "v"(rows), "v"(query));
  }

  template <int Probes>
  static KNNCORE_INLINE void sum_chunk(const uint8_t* panel, const Gate* gates, int64_t chunk,
                                       int64_t first, int64_t end, Shorts (&sums)[Probes][2]) {
    KNNCORE_UNROLL
    for (int q = 0; q < Probes; ++q) sums[q][0] = sums[q][1] = broadcast(gates[q].starts[chunk]);
    int64_t pair = first / 2;
    panel += first * kRows;
    do {
      KNNCORE_UNROLL
      for (int step = 0; step < 2; ++step, ++pair, panel += kGroup * kRows) {
        const Shorts low = read<Shorts>(panel), high = read<Shorts>(panel + sizeof(Shorts));
        KNNCORE_UNROLL
        for (int q = 0; q < Probes; ++q) {
          const Shorts query = broadcast(gates[q].pairs[pair]);
          add_products(sums[q][0], low, query);
          add_products(sums[q][1], high, query);
        }
      }
    } while (pair < end / 2);
  }

  // Rounding down and saturating both lower the bar.
  static KNNCORE_INLINE Shorts bar_of(const Gate& gate, Shorts ranks) {
    return KNNCORE_MM(adds_epi16)(broadcast(gate.floor),
                                  KNNCORE_MM(mulhi_epu16)(broadcast(gate.rise), ranks));
  }

  // The first test adds a branch, which saves time only when the sums were cheap to compute.
  template <int Probes, bool kLanesFirst>
  static KNNCORE_INLINE Record<MaddubsEngine>* test(const Shorts (&sums)[Probes][2],
                                                    const uint16_t* ranks, const Gate* gates,
                                                    int32_t row, Record<MaddubsEngine>* record) {
    const Shorts least =
        KNNCORE_MM(min_epu16)(read<Shorts>(ranks), read<Shorts>(ranks + kPerVector));
    KNNCORE_UNROLL
    for (int q = 0; q < Probes; ++q) {
      if constexpr (kLanesFirst) {
        const Shorts best = KNNCORE_MM(max_epi16)(sums[q][0], sums[q][1]);
        if (__builtin_expect(all_below(best, bar_of(gates[q], least)), 1)) continue;
        load_late(ranks);
      }
      Shorts bars[2];
      KNNCORE_UNROLL
      for (int v = 0; v < 2; ++v) {
        bars[v] = bar_of(gates[q], read<Shorts>(ranks + kPerVector * v));
        write(record->scores + kPerVector * v, sums[q][v]);
      }
      record = record->keep_if_any(at_least(sums[q], bars), row, q);
    }
    return record;
  }

  template <int Probes>
  static KNNCORE_INLINE Record<MaddubsEngine>* tile(const CodeShape& shape, const uint8_t* panel,
                                                    const uint16_t* ranks, const Gate* gates,
                                                    int32_t row, Record<MaddubsEngine>* record) {
    if (shape.chunk >= shape.stored) {
      Shorts sums[Probes][2];
      load_late(gates);
      sum_chunk<Probes>(panel, gates, 0, 0, shape.stored, sums);
      // Without this, GCC spills the sums inside the loop, for the sake of the test's branches.
      KNNCORE_UNROLL
      for (int i = 0; i < 2 * Probes; ++i) asm volatile("" : "+v"(sums[i / 2][i % 2]));
      return test<Probes, true>(sums, ranks, gates, row, record);
    }
    Shorts totals[Probes][2] = {};
    for (int64_t chunk = 0, first = 0; first < shape.stored; ++chunk, first += shape.chunk) {
      Shorts sums[Probes][2];
      sum_chunk<Probes>(panel, gates, chunk, first, min(first + shape.chunk, shape.stored), sums);
      const __m128i shift = _mm_cvtsi32_si128(gates[0].shift);
      KNNCORE_UNROLL
      for (int i = 0; i < 2 * Probes; ++i)
        totals[i / 2][i % 2] = KNNCORE_MM(add_epi16)(
            totals[i / 2][i % 2], KNNCORE_MM(sra_epi16)(sums[i / 2][i % 2], shift));
      // With only 16 registers, the sums need them all, so the totals stay in memory.
      if constexpr (kLanes == 4) asm("" : "+m"(totals));
    }
    return test<Probes, false>(totals, ranks, gates, row, record);
  }
};

}  // namespace
}  // namespace knncore
