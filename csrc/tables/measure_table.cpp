// The kernels for dense rows, derived from the lists of measures. Compiled once for each set.
#include "distances/formulas.h"
#include "distances/tile.h"

namespace knncore {
namespace {

template <class M>
constexpr MeasureKernels kernels_of() {
  if constexpr (!std::is_base_of_v<Sum, M>)
    return {M::name, nullptr, nullptr, nullptr, &line_of_formula<M>};
  else if constexpr (M::preparation == Preparation::NONE)
    return {M::name, nullptr, &pack<M::uses_squares>, &tile<M>, &line<M>};
  else
    return {M::name, &prepare<M::preparation>, &pack<M::uses_squares>, &tile<M>, &line<M>};
}

template <class... M>
constexpr MeasureKernels measure_kernels[] = {kernels_of<M>()...};

template <class... A, class... B, class... C>
constexpr MeasureTable table_of(List<A...>, List<B...>, List<C...>) {
  return {measure_kernels<A..., B..., C...>, sizeof...(A) + sizeof...(B) + sizeof...(C)};
}

}  // namespace

extern constexpr MeasureTable KNNCORE_NAMED(measure_table) = table_of(ZeroSkippingMeasures{},
                                                                      DenseMeasures{}, Formulas{});

}  // namespace knncore
