// The sweep engines for NEON: exact 32-bit scores, 4 rows to a vector and 4 signed codes to a lane.
#pragma once

#include "screen/sweep.h"

namespace knncore {
namespace {

struct NeonProducts {
  using Norm = EuclideanNorm;
  static constexpr const char* kInstruction = "smull";
  // Two products of codes still fit in 16 bits.
  static KNNCORE_INLINE void add(int32x4_t& sum, int8x16_t rows, int8x16_t query) {
    const int16x8_t low = vmull_s8(vget_low_s8(rows), vget_low_s8(query));
    sum = vpadalq_s16(sum, vpaddq_s16(low, vmull_high_s8(rows, query)));
  }
};

// Written in assembly, so that the compiler cannot use the dot product extension anywhere else.
struct NeonDotProducts {
  using Norm = EuclideanNorm;
  static constexpr const char* kInstruction = "sdot";
  static KNNCORE_INLINE void add(int32x4_t& sum, int8x16_t rows, int8x16_t query) {
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum)
        : "w"(rows), "w"(query));
  }
};

struct NeonDifferences {
  using Norm = ManhattanNorm;
  static constexpr const char* kInstruction = "sabd";
  static KNNCORE_INLINE void add(int32x4_t& sum, int8x16_t rows, int8x16_t query) {
    const uint16x8_t pairs = vpaddlq_u8(vreinterpretq_u8_s8(vabdq_s8(rows, query)));
    sum = vpadalq_s16(sum, vreinterpretq_s16_u16(pairs));
  }
};

template <class Terms>
struct NeonEngine : PlainEngine {
  using Norm = typename Terms::Norm;
  static constexpr const char* kInstruction = Terms::kInstruction;
  static constexpr int kPeak = 127, kRows = 16, kProbes = 5, kGroup = 4, kRowOffset = 0;
  static constexpr int kVecs = kRows / 4;

  struct Gate {
    const int8_t* codes;
    FloatBar bar;
    void set(const Probe& probe, const CodeShape&) {
      *this = {static_cast<const int8_t*>(probe.codes), FloatBar::below(probe)};
    }
  };

  static void store_probe(const CodeShape* shape, const int8_t* codes, void* probe) {
    memcpy(probe, codes, shape->padded);
  }

  template <int Probes>
  static KNNCORE_INLINE Record<NeonEngine>* tile(const CodeShape& shape, const uint8_t* panel,
                                                 const uint16_t* ranks, const Gate* gates,
                                                 int32_t row, Record<NeonEngine>* record) {
    int32x4_t sums[Probes][kVecs] = {};
    int64_t j = 0;
    do {
      int8x16_t rows[kVecs];
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) rows[v] = read<int8x16_t>(panel + j * kRows + 16 * v);
      KNNCORE_UNROLL
      for (int q = 0; q < Probes; ++q) {
        const int8x16_t query =
            vreinterpretq_s8_s32(vdupq_n_s32(read<int32_t>(gates[q].codes + j)));
        KNNCORE_UNROLL
        for (int v = 0; v < kVecs; ++v) Terms::add(sums[q][v], rows[v], query);
      }
    } while ((j += kGroup) < shape.stored);

    KNNCORE_UNROLL
    for (int q = 0; q < Probes; ++q) {
      uint32x4_t bits = {};
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        const int32x4_t scores = std::is_same_v<Norm, EuclideanNorm> ? sums[q][v] : -sums[q][v];
        const float32x4_t rank = vcvtq_f32_u32(vmovl_u16(vld1_u16(ranks + 4 * v)));
        const float32x4_t bar =
            vfmaq_n_f32(vdupq_n_f32(gates[q].bar.floor), rank, gates[q].bar.rise);
        bits |= vcgeq_f32(vcvtq_f32_s32(scores), bar) & uint32x4_t{1, 2, 4, 8} << 4 * v;
        write(record->scores + 4 * v, scores);
      }
      record = record->keep_if_any(vaddvq_u32(bits), row, q);
    }
    return record;
  }
};

}  // namespace
}  // namespace knncore
