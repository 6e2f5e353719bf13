// The sweep scores a few queries' codes against panels of rows' codes. It keeps the rows whose
// score reaches a threshold, called the bar.
//
// An engine supplies the layout and the tile, which is all that differs between instruction sets:
//   kInstruction              its name, for show_config
//   Norm, kPeak, kChunkNorm   the geometry, and how large codes may be (0: no limit on the norm)
//   kRows, kProbes, kGroup    a tile's rows and queries, and the codes of a row that lie together
//   kRowOffset                added to a row's codes to make them unsigned
//   Score, kLowest            the type of a score, and a number below every score
//   Gate                      a Probe in the tile's own number format, and never stricter
//   kHasVnni                  whether fine.h and int16.h may use those instructions
//   store_probe, tile, row_of_bit, score_of
//
// The x86 tiles first test each lane's best score against the bar of its least rank. Bars grow with
// rank, so if that fails, every row of the lane fails. It spares most panels the full test, because
// a block's rows are in order of radius, and a lane's ranks differ little.
#pragma once

#include "geometry/points.h"

namespace knncore {
namespace {

// One query's scores on one panel, with a bit for each row that reached the bar.
template <class Engine>
struct alignas(KNNCORE_VECTOR_BYTES) Record {
  typename Engine::Score scores[Engine::kRows];
  uint64_t bits;
  int32_t first_row;
  int32_t probe;

  // An empty record is overwritten by the next: a branch here would often be mispredicted.
  KNNCORE_INLINE Record* keep_if_any(uint64_t survivors, int32_t row, int32_t query) {
    bits = survivors;
    first_row = row;
    probe = query;
    return this + (survivors != 0);
  }
};

// Stops the compiler from loading through `pointer` early, into registers that a tile's sums need.
template <class T>
KNNCORE_INLINE void load_late(const T*& pointer) {
  asm volatile("" : "+r"(pointer));
}

// For |x| below 2^31. The builtin would be a call to libm.
KNNCORE_INLINE int32_t whole_below(double x) { return int32_t(x) - (int32_t(x) > x); }

// The two parts of a bar, rounded down, for one fused operation to add. Rounding is monotonic, so a
// score that reaches the true bar also reaches this one as a float.
struct FloatBar {
  float floor, rise;
  static FloatBar below(const Probe& probe) {
    return {float(probe.floor - __builtin_fabs(probe.floor) * 0x1p-22 - 1),
            probe.rise < 1 ? 0 : float(min(probe.rise, 0x1p60) * ((1 - 0x1p-22) / 65536))};
  }
};

// Defaults that most engines share.
struct PlainEngine {
  static constexpr int kChunkNorm = 0;
  static constexpr double kLowest = -0x1p30;
  using Score = int32_t;
  static constexpr bool kHasVnni = false;
  static int row_of_bit(int bit) { return bit; }
  template <class Gate>
  static int32_t score_of(const Score* scores, int row, const Gate&) {
    return scores[row];
  }
};

template <class Engine>
void shape(int64_t coordinates, CodeShape* out) {
  out->padded = round_up(coordinates, 8);
  out->stored = round_up(coordinates, max(Engine::kGroup, 4));
  // Shorter chunks allow finer codes, until kPeak limits them at about 64. A single one is faster.
  const int64_t chunks = Engine::kChunkNorm > 0 && coordinates > 160 ? coordinates / 64 : 1;
  out->chunk = round_up((coordinates + chunks - 1) / chunks, 8);
  out->probe_bytes = round_up(2 * out->padded + 4 * chunks, 64);
}

template <class Engine>
void store_row(const CodeShape* shape, const int8_t* codes, int64_t row, uint8_t* panels) {
  constexpr int kRows = Engine::kRows, kGroup = Engine::kGroup;
  const int64_t stored = shape->stored;
  uint8_t* __restrict to = panels + (row - row % kRows) * stored + row % kRows * kGroup;
  for (int64_t j = 0; j < stored; j += kGroup, to += kRows * kGroup) {
    KNNCORE_UNROLL
    for (int i = 0; i < kGroup; ++i) to[i] = uint8_t(codes[j + i] + Engine::kRowOffset);
  }
}

template <class Engine, int Probes>
__attribute__((noinline)) void sweep_probes(const Sweep& job) {
  constexpr int kRows = Engine::kRows, kPanelsAtOnce = 16;
  const CodeShape shape = *job.shape;
  typename Engine::Gate gates[Probes];
  for (int q = 0; q < Probes; ++q) {
    Probe probe = job.probes[q];
    if (!(probe.floor > Engine::kLowest)) probe = {probe.codes, Engine::kLowest, 0};
    probe.floor = min(probe.floor, -Engine::kLowest);
    gates[q].set(probe, shape);
    job.n_hits[q] = 0;
  }
  Record<Engine> records[kPanelsAtOnce * Probes];
  for (int64_t row = 0; row < job.count;) {
    Record<Engine>* end = records;
    for (const int64_t stop = min(row + kPanelsAtOnce * kRows, job.count); row < stop;
         row += kRows) {
      const uint8_t* panel = job.codes + row * shape.stored;
      // Blocks of narrow codes are too short for the CPU to foresee. Wide ones lose by this.
      if (Probes == 1 && shape.stored <= 32) prefetch(panel + 2048, kRows * shape.stored);
      end = Engine::template tile<Probes>(shape, panel, job.ranks + row, gates, int32_t(row), end);
    }
    for (const Record<Engine>* record = records; record != end; ++record) {
      Hit* hits = job.hits + record->probe * job.count;
      int64_t found = job.n_hits[record->probe];
      uint64_t bits = record->bits;
      do {
        const int in_panel = Engine::row_of_bit(__builtin_ctzll(bits));
        const int32_t hit_row = record->first_row + in_panel;
        if (hit_row < job.count)  // The rest of a last panel is padding.
          hits[found++] = {hit_row,
                           Engine::score_of(record->scores, in_panel, gates[record->probe])};
      } while (bits &= bits - 1);
      job.n_hits[record->probe] = found;
    }
  }
}

template <class Engine, int Probes = Engine::kProbes>
void sweep(const Sweep* job) {
  if constexpr (Probes > 1) {
    if (job->n_probes < Probes) return sweep<Engine, Probes - 1>(job);
  }
  sweep_probes<Engine, Probes>(*job);
}

template <class Engine>
constexpr CodeKernels code_kernels = {
    Engine::kInstruction,
    Engine::kRows,
    Engine::kProbes,
    &shape<Engine>,
    &extent<Engine>,
    &round_point<Engine>,
    &box_gap<typename Engine::Norm>,
    &store_row<Engine>,
    &Engine::store_probe,
    &sweep<Engine>,
};

}  // namespace
}  // namespace knncore
