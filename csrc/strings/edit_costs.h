// From a number of edits to a distance that has costs, or is a share of the greatest possible.
// The weights are the costs of inserting, deleting and substituting, on the way from the query.
#pragma once

#include "strings/alphabet.h"

namespace knncore {
namespace {

// An INDEL is no substitution. It also serves costs under which none would pay.
enum class Edits { LEVENSHTEIN, OSA, DAMERAU, INDEL };

constexpr int64_t kAnyEdits = int64_t(1) << 60;

class EditCosts {
 public:
  EditCosts(const Params& params, Edits kind)
      : insertion_(params.weights[0]),
        deletion_(params.weights[1]),
        substitution_(params.weights[2]),
        cheapest_(min(substitution_, (insertion_ + deletion_) / 2)),
        normalizes_(params.constants[0]),
        is_indel_(kind == Edits::INDEL),
        is_uniform_(insertion_ == deletion_ && (is_indel_ || insertion_ == substitution_)),
        is_plain_(is_uniform_ && insertion_ == 1 && !normalizes_) {}

  bool is_plain() const { return is_plain_; }  // Whether the distance is the number of edits.
  double of_one_edit(int64_t m) const { return cheapest_ / divisor(m, m); }

  // The most edits that can lie within `limit`, from m letters to n; -1 if none can.
  //
  // Every path pays for the difference in length. Its other steps are substitutions, or pairs of an
  // insertion and a deletion, and it has at least as many steps as the fewest edits. A path's
  // computed cost has at most m + n roundings.
  KNNCORE_INLINE int64_t most_edits(double limit, int64_t m, int64_t n) const {
    if (is_plain_) return int64_t(min(limit, double(kAnyEdits)));
    const double spare = limit * divisor(m, n) * (1 + (m + n + 16) * 0x1p-52) - of_lengths(m, n);
    if (spare < 0) return -1;
    if (spare >= cheapest_ * kAnyEdits) return kAnyEdits;
    return __builtin_llabs(m - n) + int64_t(spare / cheapest_);
  }

  // Given the fewest edits, all at one cost. `room(count)` gives doubles, or null.
  template <class Room>
  KNNCORE_INLINE double distance(Text a, Text b, int64_t edits, Comparison& job, Room room) const {
    if (is_plain_) return edits;
    const int64_t deleted = (edits + a.length - b.length) / 2;
    const double cost = is_uniform_ ? edits * insertion_
                        : is_indel_ ? deleted * deletion_ + (edits - deleted) * insertion_
                                    : cheapest_path(a, b, edits, job, room(b.length + 1));
    return normalizes_ ? min(cost / divisor(a.length, b.length), 1.0) : cost;
  }

 private:
  double of_lengths(int64_t m, int64_t n) const {
    return m > n ? (m - n) * deletion_ : (n - m) * insertion_;
  }

  double divisor(int64_t m, int64_t n) const {
    const double most = of_lengths(m, n) + min(m, n) * min(substitution_, insertion_ + deletion_);
    return normalizes_ && most > 0 ? most : 1;
  }

  // Wagner and Fischer's table. The path of fewest edits bounds the cost. A path that strays s
  // diagonals beyond the first cell's and the last's pays for s more insertions and deletions.
  KNNCORE_NOINLINE double cheapest_path(Text a, Text b, int64_t edits, Comparison& job,
                                        double* line) const {
    if (!line) return kInfinity;
    const double both = insertion_ + deletion_;  // Above a substitution, or these were INDELs.
    const int64_t skew = b.length - a.length, size = a.length + b.length;
    const double spare = (edits - __builtin_llabs(skew)) * max(substitution_, both / 2);
    const double rounding = (spare + of_lengths(a.length, b.length)) * (size + 16) * 0x1p-51;
    const int64_t stray = int64_t(min((spare + rounding) / both, double(size)));
    const int64_t below = min<int64_t>(skew, 0) - stray, above = max<int64_t>(skew, 0) + stray;
    line[0] = 0;
    for (int64_t j = 1; j <= b.length; ++j)
      line[j] = j <= above ? line[j - 1] + insertion_ : kInfinity;
    for (int64_t i = 1; i <= a.length; ++i) {
      const int64_t first = max<int64_t>(i + below, 1), last = min(i + above, b.length);
      double diagonal = line[first - 1];
      double cell = line[first - 1] = i + below > 0 ? kInfinity : diagonal + deletion_;
      for (int64_t j = first; j <= last; ++j) {
        const double replaced = diagonal + (a[i - 1] != b[j - 1]) * substitution_;
        diagonal = line[j];
        line[j] = cell = min(min(replaced, diagonal + deletion_), cell + insertion_);
      }
      if (job.stops_after(2 * (last - first) + 4)) break;
    }
    return line[b.length];
  }

  const double insertion_, deletion_, substitution_;
  const double cheapest_;  // Of a step that the lengths do not force.
  const bool normalizes_, is_indel_, is_uniform_, is_plain_;
};

}  // namespace
}  // namespace knncore
