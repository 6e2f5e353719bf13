// Derives an instruction set's table from its two sweep engines.
#pragma once

#include "distances/tile.h"
#include "geometry/projection.h"
#include "histograms/bins.h"
#include "kdtree/grid.h"
#include "kdtree/leaves.h"
#include "screen/fine.h"
#include "screen/int16.h"
#include "screen/sweep.h"
#include "selection/ranks.h"

namespace knncore {

extern const MeasureTable KNNCORE_NAMED(measure_table);
extern const ItemTable KNNCORE_NAMED(item_table);

namespace {

// Tables are constants, because no code of a set may run before the CPU has been checked.
template <class EuclideanEngine, class ManhattanEngine>
constexpr KernelTable make_table(const char* isa) {
  return {isa,
          &KNNCORE_NAMED(measure_table),
          &KNNCORE_NAMED(item_table),
          kQueryPanel,
          kRowPanel,
          &widen,
          &first_beyond,
          &within,
          &rescale,
          &sum_squares,
          &grow_box,
          &project,
          &code_kernels<EuclideanEngine>,
          &code_kernels<ManhattanEngine>,
          {&round_fine, &fine_dots<EuclideanEngine::kHasVnni>},
          &encode_int16,
          &sweep_int16<EuclideanEngine::kHasVnni>,
          kLanes,
          &tree_kernels,
          &track,
          &later_neighbours,
          &sort_few,
          &add_even_offsets};
}

}  // namespace
}  // namespace knncore
