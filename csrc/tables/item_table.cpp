// The kernels for items other than dense rows of numbers. Compiled once for each set.
#if KNNCORE_ARCHITECTURE
#include "items/bits.h"
#include "items/canonical_warping.h"
#include "items/missing_values.h"
#include "items/sparse.h"
#include "items/warping.h"
#include "strings/alignments.h"
#include "strings/edits.h"
#include "strings/letter_index.h"

namespace knncore {
namespace {

template <Edits Kind>
constexpr ItemKernel edits(const char* name) {
  return {"strings", name, &compare<EditDistances, Kind>, &list_by_edits<Kind>};
}

template <class Numeric, class Booleans>
struct Items;

template <class... N, class... B>
struct Items<List<N...>, List<B...>> {
  static constexpr ItemKernel kernels[] = {
      {"sparse", N::name, &compare<Sparse<N>>}...,
      {"sparse", B::name, &compare<Sparse<B>>}...,
      {"bits", B::name, &compare<Bits<B, PackedBytes>>}...,
      {"rows", "hamming", &compare<Bits<Boolean<Matching>, ZerosAndOnes>>},
      {"rows", "nan_euclidean", &compare<SearchWithMissing<NanEuclideanBound>>},
      {"rows", "gower", &compare<SearchWithMissing<GowerBound>>},
      edits<Edits::LEVENSHTEIN>("levenshtein"),
      edits<Edits::OSA>("osa"),
      edits<Edits::DAMERAU>("damerau_levenshtein"),
      edits<Edits::INDEL>("indel"),
      {"strings", "jaro_winkler", &compare<JaroDistances>, &list_by_matches},
      {"strings", "hamming", &compare<StringHamming>},
      {"strings", "needleman_wunsch", &compare<Alignments<false>>},
      {"strings", "smith_waterman", &compare<Alignments<true>>},
      {"series", "squared_dtw", &compare<Warping<true>>},
      {"series", "euclidean_dtw", &compare<Warping<false>>},
      {"series", "ctw", &compare<CanonicalWarping>},
  };
};

using AllItems = Items<ZeroSkippingMeasures, BooleanMeasures>;

}  // namespace

extern constexpr ItemTable KNNCORE_NAMED(item_table) = {
    AllItems::kernels, sizeof AllItems::kernels / sizeof(ItemKernel)};

}  // namespace knncore
#endif
