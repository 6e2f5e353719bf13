// The kernels for items that are no dense rows of numbers. Compiled once for each set.
#include "items/alignments.h"
#include "items/bits.h"
#include "items/canonical_warping.h"
#include "items/edits.h"
#include "items/sparse.h"
#include "items/warping.h"

namespace knncore {
namespace {

template <class Numeric, class Booleans>
struct Items;

template <class... N, class... B>
struct Items<List<N...>, List<B...>> {
  static constexpr ItemKernel kernels[] = {
      {"sparse", N::name, &meet<Sparse<N>>}...,
      {"sparse", B::name, &meet<Sparse<B>>}...,
      {"bits", B::name, &meet<Bits<B, PackedBytes>>}...,
      {"rows", "hamming", &meet<Bits<Boolean<Matching>, ZerosAndOnes>>},
      {"strings", "levenshtein", &meet<EditDistances<Edits::LEVENSHTEIN>>},
      {"strings", "osa", &meet<EditDistances<Edits::OSA>>},
      {"strings", "damerau_levenshtein", &meet<EditDistances<Edits::DAMERAU>>},
      {"strings", "hamming", &meet<StringHamming>},
      {"strings", "needleman_wunsch", &meet<Alignments<false>>},
      {"strings", "smith_waterman", &meet<Alignments<true>>},
      {"series", "squared_dtw", &meet_series<true>},
      {"series", "euclidean_dtw", &meet_series<false>},
      {"series", "ctw", &meet<CanonicalWarping>},
  };
};

using AllItems = Items<ZeroSkippingMeasures, BooleanMeasures>;

}  // namespace

extern constexpr ItemTable KNNCORE_NAMED(item_table) = {
    AllItems::kernels, sizeof AllItems::kernels / sizeof(ItemKernel)};

}  // namespace knncore
