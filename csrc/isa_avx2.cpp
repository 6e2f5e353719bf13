#include "engine_maddubs.h"
#include "engine_sad.h"
#include "table.h"

namespace knncore {
extern constexpr KernelTable avx2_table = make_table<MaddubsEngine, SadEngine>("avx2");
}
