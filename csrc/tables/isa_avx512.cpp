// Compiled without VNNI, so that its only instructions are those that are spelt out.
#if KNNCORE_ARCHITECTURE
#include "screen/engine_maddubs.h"
#include "screen/engine_sad.h"
#include "screen/engine_vnni.h"
#include "tables/table.h"

namespace knncore {
extern constexpr KernelTable avx512_table = make_table<MaddubsEngine, SadEngine>("avx512");
extern constexpr KernelTable avx512_vnni_table = make_table<VnniEngine, SadEngine>("avx512");
}  // namespace knncore
#endif
