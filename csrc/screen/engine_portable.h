// Sweep engines in plain vector types, for any CPU.
#pragma once

#include "screen/sweep.h"

namespace knncore {
namespace {

template <class Geometry>
struct PortableEngine : PlainEngine {
  using Norm = Geometry;
  static constexpr const char* kInstruction = "portable";
  static constexpr int kPeak = 127, kRows = 8, kProbes = 4, kGroup = 1, kRowOffset = 0;
  typedef int8_t Bytes __attribute__((vector_size(kRows)));
  typedef int16_t Shorts __attribute__((vector_size(2 * kRows)));
  typedef int32_t Ints __attribute__((vector_size(2 * kRows)));

  struct Gate {
    const int16_t* codes;
    double floor, rise;
    void set(const Probe& probe, const CodeShape&) {
      *this = {static_cast<const int16_t*>(probe.codes), probe.floor - 1, probe.rise / 65536};
    }
  };

  static void store_probe(const CodeShape* shape, const int8_t* codes, void* probe) {
    for (int64_t j = 0; j < shape->padded; ++j) static_cast<int16_t*>(probe)[j] = codes[j];
  }

  static KNNCORE_INLINE Shorts score(Shorts rows, int16_t query) {
    if constexpr (std::is_same_v<Norm, EuclideanNorm>) return rows * query;
    return min(rows - query, query - rows);
  }

  template <int Probes>
  static KNNCORE_INLINE Record<PortableEngine>* tile(const CodeShape& shape, const uint8_t* panel,
                                                     const uint16_t* ranks, const Gate* gates,
                                                     int32_t row, Record<PortableEngine>* record) {
    Ints sums[Probes][2] = {};
    // Two products of codes still fit in 16 bits.
    for (int64_t j = 0; j < shape.stored; j += 2) {
      const Shorts first = __builtin_convertvector(read<Bytes>(panel + j * kRows), Shorts);
      const Shorts second = __builtin_convertvector(read<Bytes>(panel + (j + 1) * kRows), Shorts);
      KNNCORE_UNROLL
      for (int q = 0; q < Probes; ++q) {
        const Ints pairs =
            Ints(score(first, gates[q].codes[j]) + score(second, gates[q].codes[j + 1]));
        typedef uint32_t Unsigned __attribute__((vector_size(2 * kRows)));
        sums[q][0] += Ints(Unsigned(pairs) << 16) >> 16;
        sums[q][1] += pairs >> 16;
      }
    }
    constexpr int kHighHalfFirst = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    for (int q = 0; q < Probes; ++q) {
      uint64_t bits = 0;
      KNNCORE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        record->scores[i] = sums[q][i % 2 ^ kHighHalfFirst][i / 2];
        bits |= uint64_t(record->scores[i] >= gates[q].floor + gates[q].rise * ranks[i]) << i;
      }
      record = record->keep_if_any(bits, row, q);
    }
    return record;
  }
};

}  // namespace
}  // namespace knncore
