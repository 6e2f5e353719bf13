#include "screen/engine_portable.h"
#include "tables/table.h"

namespace knncore {
extern constexpr KernelTable generic_table =
    make_table<PortableEngine<EuclideanNorm>, PortableEngine<ManhattanNorm>>("generic");
}
