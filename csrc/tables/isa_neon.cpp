#if KNNCORE_ARCHITECTURE
#include "screen/engine_neon.h"
#include "tables/table.h"

namespace knncore {
extern constexpr KernelTable neon_table =
    make_table<NeonEngine<NeonProducts>, NeonEngine<NeonDifferences>>("neon");
extern constexpr KernelTable neon_dot_table =
    make_table<NeonEngine<NeonDotProducts>, NeonEngine<NeonDifferences>>("neon");
}  // namespace knncore
#endif
