// Edit distances from many queries to many rows. A query skips a panel by its lengths, or else by
// its common subsequences, and only then is the distance computed.
#pragma once

#include "strings/edit_pair.h"
#include "strings/panels.h"

namespace knncore {
namespace {

class EditDistances : public StringPanels<EditDistances> {
 public:
  KNNCORE_NOINLINE EditDistances(Comparison& comparison, Edits kind)
      : StringPanels(comparison),
        kind_(kind),
        costs_(job_.params, kind),
        pair_(comparison, alphabet_, kind) {}

  template <class Visit>
  void from(int64_t q, Visit visit) {
    const Text query = job_.query<uint32_t>(q);
    pair_.from(query, [&](auto edits) {
      visit([&](Text row) {
        const int64_t most = costs_.most_edits(job_.limit(q), query.length, row.length);
        return distance(query, row, edits(row, most), most);
      });
    });
  }

  template <class T>
  KNNCORE_INLINE void ask(int64_t q, Text query, const Panel<T>& panel) {
    using V = Lanes<T>;
    int64_t most = costs_.most_edits(job_.limit(q), query.length, panel.longest);
    for (int64_t n = panel.shortest; !costs_.is_plain() && n < panel.longest; ++n)
      most = max(most, costs_.most_edits(job_.limit(q), query.length, n));
    const int64_t needed = kind_ == Edits::INDEL ? (query.length + panel.shortest - most + 1) / 2
                                                 : max(query.length, panel.shortest) - most;
    if (needed > min(query.length, panel.longest)) return;
    V unmatched[kPanelVecs], wanted[kPanelVecs], any = {};
    KNNCORE_UNROLL
    for (int v = 0; v < kPanelVecs; ++v) unmatched[v] = ~V{};
    for (int64_t i = 0; i < (needed > 0 ? query.length : 0); ++i) {
      KNNCORE_UNROLL
      for (int v = 0; v < kPanelVecs; ++v)
        unmatched[v] = common_step(unmatched[v], V(table_[query[i] + v]));
    }
    using Signed = std::make_signed_t<T>;
    const Signed too_few = max<int64_t>(needed, 0) - 1;
    KNNCORE_UNROLL
    for (int v = 0; v < kPanelVecs; ++v)
      any |= wanted[v] = V(Lanes<Signed>(count_bits<T>(~unmatched[v])) > too_few);
    if (!any_bit(Words(any))) return;
    for (int v = 0; v < kPanelVecs; ++v)
      if (any_bit(Words(wanted[v]))) measure(q, query, panel, v, wanted[v], most);
  }

 private:
  // `edits` is exact if it is at most `most`.
  KNNCORE_INLINE double distance(Text query, Text row, int64_t edits, int64_t most) {
    if (edits > most) return kInfinity;
    return costs_.distance(query, row, edits, job_,
                           [&](int64_t count) { return pair_.room<double>(count); });
  }

  // For each row, its edits less the query's length.
  template <class T>
  KNNCORE_INLINE Lanes<T> rise_of(Text query, Lanes<T> used, int v) const {
    using V = Lanes<T>;
    if (kind_ == Edits::INDEL) {
      V unmatched = ~V{};
      for (int64_t i = 0; i < query.length; ++i)
        unmatched = common_step(unmatched, V(table_[query[i] + v]));
      return count_bits<T>(unmatched & used) - count_bits<T>(~unmatched);
    }
    return with_column<V>(kind_, [&](auto column) __attribute__((always_inline)) {
      for (int64_t i = 0; i < query.length; ++i) column.step(V(table_[query[i] + v]));
      return count_bits<T>(column.vp & used) - count_bits<T>(column.vn & used);
    });
  }

  template <class T>
  void measure(int64_t q, Text query, const Panel<T>& panel, int v, Lanes<T> wanted, int64_t most) {
    using V = Lanes<T>;
    using Signed = std::make_signed_t<T>;
    constexpr int kWidth = Panel<T>::kWidth;
    const auto rise = Lanes<Signed>(rise_of<T>(query, read<V>(panel.used + v * kWidth), v));
    const int count = min(kWidth, panel.count - v * kWidth);
    const int64_t* rows = panel.rows + v * kWidth;
    if (costs_.is_plain()) {
      if (kind_ != Edits::DAMERAU && job_.wants_all()) {
        for (int i = 0; i < count; ++i) job_.put(q, rows[i], query.length + rise[i]);
        return;
      }
      most = costs_.most_edits(job_.limit(q), 0, 0);  // It may have fallen.
    }
    const int64_t widest = (kind_ == Edits::DAMERAU ? 2 : 1) * most - query.length;
    wanted &= V(rise <= Signed(max<int64_t>(min<int64_t>(widest, 127), -128)));
    const Text own = job_.query<uint32_t>(q);
    for_lanes<T>(wanted, count, [&](int i) {
      const Text row = job_.row<uint32_t>(rows[i]);
      const int64_t own_most = costs_.most_edits(job_.limit(q), own.length, row.length);
      const int64_t edits = pair_.settle(own, row, own.length + rise[i], own_most);
      job_.put(q, rows[i], distance(own, row, edits, own_most));
    });
  }

  const Edits kind_;
  const EditCosts costs_;
  EditPair pair_;
};

// All strings are equally long.
class StringHamming {
 public:
  explicit StringHamming(Comparison& comparison) : job_(comparison) {}

  void run() {
    const bool normalizes = job_.params.constants[0];
    for (int64_t i = 0; i < job_.rows.count; ++i) {
      const Text row = job_.row<uint32_t>(i);
      for (int64_t q = 0; q < job_.queries.count; ++q) {
        const Text query = job_.query<uint32_t>(q);
        int64_t differing = 0;
        for (int64_t j = 0; j < min(row.length, query.length); ++j) differing += query[j] != row[j];
        job_.put(q, i, normalizes && differing ? double(differing) / row.length : differing);
      }
      if (job_.stops_after(job_.queries.count * (row.length / 4 + 4))) return;
    }
  }

 private:
  Comparison& job_;
};

}  // namespace
}  // namespace knncore
