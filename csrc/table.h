// Derives an instruction set's table from the list of measures and its two sweep engines.
#pragma once

#include "distance_tile.h"
#include "fine.h"
#include "sweep.h"

namespace knncore {
namespace {

template <class... M>
constexpr MeasureKernels measure_kernels[] = {{M::name, &pack<M::uses_squares>, &tile<M>, &line<M>}...};

// Tables are constants, because no code of a set may run before the CPU has been checked.
template <class EuclideanEngine, class ManhattanEngine, class... M>
constexpr KernelTable make_table(const char* isa, List<M...>) {
  return {isa,
          measure_kernels<M...>,
          sizeof...(M),
          kQueryPanel,
          kRowPanel,
          &widen,
          &first_beyond,
          &within,
          &rescale,
          &sum_squares,
          &grow_box,
          &code_kernels<EuclideanEngine>,
          &code_kernels<ManhattanEngine>,
          {&round_fine, &fine_dots}};
}

}  // namespace
}  // namespace knncore
