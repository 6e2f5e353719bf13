// The kernels for dense rows, derived from the lists of measures. Compiled once for each set.
#if KNNCORE_ARCHITECTURE
#include "distances/formulas.h"
#include "distances/tile.h"

namespace knncore {
namespace {

template <class M>
constexpr MeasureKernels kernels_of() {
  if constexpr (!std::is_base_of_v<Sum, M>) {
    return {M::name, nullptr, nullptr, nullptr, &line_of_formula<M>};
  } else {
    MeasureKernels kernels = {M::name, nullptr, &pack, &tile<M>, &line<M>};
    if constexpr (M::preparation != Preparation::NONE) kernels.prepare = &prepare<M::preparation>;
    if constexpr (M::uses_squares) kernels.pack = &pack_with_squares;
    return kernels;
  }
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
#endif
