// The Manhattan sweep engine for AVX2 and AVX-512: `psadbw` adds 8 absolute differences of bytes in
// each 64-bit lane, exactly.
#pragma once

#include "screen/sweep.h"

namespace knncore {
namespace {

struct SadEngine : PlainEngine {
  using Norm = ManhattanNorm;
  static constexpr const char* kInstruction = "psadbw";
  static constexpr int kVecs = kLanes == 8 ? 4 : 2;
  static constexpr int kPeak = 127, kRows = kVecs * kLanes, kProbes = 6, kGroup = 8,
                       kRowOffset = 128;
  typedef long long Longs __attribute__((vector_size(KNNCORE_VECTOR_BYTES)));
  typedef int32_t Ints __attribute__((vector_size(KNNCORE_VECTOR_BYTES)));

  struct Gate {
    const uint8_t* codes;
    int32_t most;
    void set(const Probe& probe, const CodeShape&) {
      *this = {static_cast<const uint8_t*>(probe.codes), -whole_below(probe.floor)};
    }
  };

  static void store_probe(const CodeShape* shape, const int8_t* codes, void* probe) {
    for (int64_t j = 0; j < shape->padded; j += 8)
      write(static_cast<char*>(probe) + j, read<uint64_t>(codes + j) ^ 0x8080808080808080u);
  }

  // The sums of two vectors are interleaved, to be tested and stored as one.
  static int row_of_bit(int bit) {
    return bit / (2 * kLanes) * 2 * kLanes + bit % 2 * kLanes + bit / 2 % kLanes;
  }
  static int32_t score_of(const Score* scores, int row, const Gate&) {
    return -scores[row / (2 * kLanes) * 2 * kLanes + row % kLanes * 2 + row / kLanes % 2];
  }

  // Left to itself the compiler makes all differences first, and spills the accumulators.
  static KNNCORE_INLINE void add_differences(Longs& sum, Longs rows, Longs query) {
    Longs differences;
    asm("vpsadbw %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(differences)
        : "v"(rows), "v"(query));
  }

  static KNNCORE_INLINE uint64_t at_most(Longs sums, int32_t most) {
#if KNNCORE_VECTOR_BYTES == 64
    return _mm512_cmple_epi32_mask(sums, _mm512_set1_epi32(most));
#else
    return _mm256_movemask_ps(__m256(Ints(sums) > most)) ^ 0xff;
#endif
  }

  template <int Probes>
  static KNNCORE_INLINE Record<SadEngine>* tile(const CodeShape& shape, const uint8_t* panel,
                                                const uint16_t*, const Gate* gates, int32_t row,
                                                Record<SadEngine>* record) {
    Longs sums[Probes][kVecs] = {};
    int64_t j = 0;
    do {
      Longs rows[kVecs];
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) rows[v] = read<Longs>(panel + j * kRows + v * sizeof(Longs));
      KNNCORE_UNROLL
      for (int q = 0; q < Probes; ++q) {
        const Longs query = Longs{} + read<long long>(gates[q].codes + j);
        KNNCORE_UNROLL
        for (int v = 0; v < kVecs; ++v) add_differences(sums[q][v], rows[v], query);
      }
    } while ((j += kGroup) < shape.stored);

    KNNCORE_UNROLL
    for (int q = 0; q < Probes; ++q) {
      uint64_t bits = 0;
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; v += 2) {
        const Longs both = sums[q][v] | sums[q][v + 1] << 32;
        bits |= at_most(both, gates[q].most) << v * kLanes;
        write(record->scores + v * kLanes, both);
      }
      record = record->keep_if_any(bits, row, q);
    }
    return record;
  }
};

}  // namespace
}  // namespace knncore
