// Derives an instruction set's table from the list of measures and its two sweep engines.
#pragma once

#include "distance_tile.h"
#include "fine.h"
#include "leaves.h"
#include "sweep.h"

namespace knncore {
namespace {

template <class M>
constexpr MeasureKernels kernels_of() {
  if constexpr (std::is_base_of_v<Sum, M>)
    return {M::name, &pack<M::uses_squares>, &tile<M>, &line<M>};
  else
    return {M::name, nullptr, nullptr, &line_of_formula<M>};
}

template <class... M>
constexpr MeasureKernels measure_kernels[] = {kernels_of<M>()...};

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
          {&round_fine, &fine_dots},
          kLanes,
          &tree_kernels,
          &track};
}

}  // namespace
}  // namespace knncore
