// Compiled without VNNI, so that the only instruction from it is the one that VnniEngine spells
// out.
#include "engine_maddubs.h"
#include "engine_sad.h"
#include "engine_vnni.h"
#include "table.h"

namespace knncore {
extern constexpr KernelTable avx512_table = make_table<MaddubsEngine, SadEngine>("avx512");
extern constexpr KernelTable avx512_vnni_table = make_table<VnniEngine, SadEngine>("avx512");
}  // namespace knncore
