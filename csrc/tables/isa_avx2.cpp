#if KNNCORE_ARCHITECTURE
#include "screen/engine_maddubs.h"
#include "screen/engine_sad.h"
#include "tables/table.h"

namespace knncore {
extern constexpr KernelTable avx2_table = make_table<MaddubsEngine, SadEngine>("avx2");
}
#endif
