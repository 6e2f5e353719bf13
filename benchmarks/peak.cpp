// Prints two rates, in 8-bit multiply-adds a second on one core: that of the sweep's arithmetic
// alone, on registers, and that of the sweep kernel on a block of 1,024 rows of 128 features.
#include <chrono>
#include <cstdio>

#include "screen/engine_maddubs.h"
#if KNNCORE_VECTOR_BYTES == 64
#include "screen/engine_vnni.h"
#endif

using namespace knncore;
using Engine = ENGINE;
using Bytes = Lanes<long long>;

constexpr int kRows = 1024, kFeatures = 128, kRepeats = 200, kChains = 12;
constexpr double kProducts = double(kRepeats) * kRows * kFeatures * Engine::kProbes;

template <class Work>
double rate(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return kProducts /
         std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

__attribute__((noinline)) void arithmetic_alone() {
  Bytes sums[kChains] = {}, codes = {};
  KNNCORE_UNROLL
  for (Bytes& sum : sums) asm volatile("" : "+v"(sum));
  for (long i = 0; i < long(kProducts / kChains / sizeof(Bytes)); ++i) {
    KNNCORE_UNROLL
    for (Bytes& sum : sums) Engine::add_products(sum, codes, codes);
  }
  KNNCORE_UNROLL
  for (Bytes& sum : sums) asm volatile("" : : "v"(sum));
}

int main() {
  alignas(64) static uint8_t panels[kRows * kFeatures], queries[Engine::kProbes][4 * kFeatures];
  static uint16_t ranks[kRows];
  static Hit hits[Engine::kProbes * kRows];
  memset(panels, Engine::kRowOffset, sizeof panels);
  CodeShape layout;
  shape<Engine>(kFeatures, &layout);
  Probe probes[Engine::kProbes];
  for (int q = 0; q < Engine::kProbes; ++q) probes[q] = {queries[q], 1000, 0};
  int64_t n_hits[Engine::kProbes];
  const Sweep job{&layout, panels, ranks, kRows, probes, Engine::kProbes, hits, n_hits};
  void (*volatile kernel)(const Sweep*) = &sweep<Engine>;

  double peak = 0, swept = 0;
  for (int round = 0; round < 500; ++round) {
    peak = max(peak, rate(arithmetic_alone));
    swept = max(swept, rate([&] {
                  for (int i = 0; i < kRepeats; ++i) kernel(&job);
                }));
  }
  printf("%g %g\n", peak, swept);
}
