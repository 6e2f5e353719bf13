// Dynamic time warping, with a row in each lane.
//
// Three things are skipped: rows whose lower bound is beyond the limit; cells that are beyond it in
// every lane once a lower bound on the rest of the row is added; and the rest of the table once a
// whole column is beyond it.
//
// Skipping is exact. A path pairs each point of the row with some point of the query in its band,
// which costs at least the gap to the band's envelope (Keogh and Ratanamahatana, 2005). Rounding is
// monotone, so that holds for the computed gaps too. A computed sum of s terms, none negative, is
// within s 2^-53 of the exact one in any order, and `margin` is four times that for the longest
// sum. So no cell on the best path of a row within the limit is dropped, and dropping others can
// only raise them.
#pragma once

#include <algorithm>

#include "items/series.h"

namespace knncore {
namespace {

struct Candidate {
  int64_t row, length;
  double bound, guess;
};

KNNCORE_NOINLINE void sort_by_length_and_guess(Candidate* candidates, int64_t count) {
  std::sort(candidates, candidates + count, [](const Candidate& a, const Candidate& b) {
    return a.length != b.length ? a.length < b.length : a.guess < b.guess;
  });
}

template <bool Squared>
class Warping {
  static constexpr int kMostVecs = 4;  // Enough to hide the latency from one cell to the next.
  static constexpr int64_t kBlock = 1024;

 public:
  explicit Warping(Comparison& comparison)
      : job_(comparison),
        vecs_(job_.rows.count > kLanes ? kMostVecs : 1),
        radius_(radius_of(job_.params)),
        channels_(Series(job_.row<double>(0)).channels),
        most_values_(Comparison::longest(job_.rows) - 1),
        candidates_(job_.take<Candidate>(min(kBlock, job_.rows.count))),
        cells_(job_.take<Vec>(vecs_ * (Comparison::longest(job_.queries) / channels_ + 2))),
        points_(job_.take<Vec>(vecs_ * most_values_)),
        rests_(job_.take<Vec>(vecs_ * (most_values_ / channels_))),
        box_{job_.take<double>(most_values_), job_.take<double>(most_values_)},
        tube_{job_.take<double>(most_values_), job_.take<double>(most_values_)},
        spare_(job_.take<double>(most_values_)) {}

  void run() {
    for (int64_t first = 0; first < job_.rows.count; first += kBlock)
      for (int64_t q = 0; q < job_.queries.count && !job_.stops_after(0); ++q)
        ask(q, first, min(kBlock, job_.rows.count - first));
  }

 private:
  struct Envelope {
    double *low, *high;
  };

  // A lower bound on what one channel's gap adds to a cost, once multiplied by `shrink_`.
  template <class T>
  static KNNCORE_INLINE T least_cost(T gap) {
    return Squared ? gap * gap : max(gap, -gap);
  }
  template <class T>
  static KNNCORE_INLINE T cost_outside(T x, T low, T high) {
    return least_cost(x - min(max(x, low), high));
  }

  // The largest total cost that can matter, with room for squares that underflow.
  double reach(int64_t q) const {
    return (Squared ? square(job_.limit(q)) : job_.limit(q)) * (1 + margin_) +
           (Squared ? 1e-300 : 1e-145);
  }

  template <class Pick>
  void widen(const Series& query, double* side, Pick pick) {
    const int64_t n = query.length;
    memcpy(side, query.values, n * channels_ * sizeof(double));
    for (int64_t radius = 0, step; radius < radius_ && !job_.stops_after(n * channels_);
         radius += step) {
      step = min(2 * radius + 1, radius_ - radius);
      memcpy(spare_, side, n * channels_ * sizeof(double));
      for (int64_t i = 0; i < n; ++i) {
        const double* before = spare_ + max<int64_t>(i - step, 0) * channels_;
        const double* after = spare_ + min(i + step, n - 1) * channels_;
        for (int64_t c = 0; c < channels_; ++c)
          side[i * channels_ + c] = pick(side[i * channels_ + c], pick(before[c], after[c]));
      }
    }
  }

  // The box is the query's range in each channel. The tube is its range within the band around each
  // point, and applies only to rows as long as the query.
  void draw_envelopes(const Series& query) {
    const int64_t n_values = query.length * channels_;
    for (int64_t c = 0; c < channels_; ++c) {
      double low = query.values[c], high = low;
      for (int64_t i = c; i < n_values; i += channels_)
        low = min(low, query.values[i]), high = max(high, query.values[i]);
      for (int64_t j = c; j < most_values_; j += channels_) box_.low[j] = low, box_.high[j] = high;
    }
    has_tube_ = radius_ < query.length - 1 && n_values <= most_values_;
    if (!has_tube_) return;
    widen(query, tube_.low, [](double a, double b) { return min(a, b); });
    widen(query, tube_.high, [](double a, double b) { return max(a, b); });
  }

  const Envelope& envelope_for(const Series& query, int64_t shortest, int64_t longest) const {
    return has_tube_ && shortest == query.length && longest == query.length ? tube_ : box_;
  }

  static double total_outside(const double* x, const double* low, const double* high, int64_t first,
                              int64_t end) {
    Vec sum = {};
    for (; first + kLanes <= end; first += kLanes)
      sum += cost_outside(load(x + first), load(low + first), load(high + first));
    double total = sum_of(sum);
    for (; first < end; ++first) total += cost_outside(x[first], low[first], high[first]);
    return total;
  }

  // Every path pairs the two first points and the two last points.
  double lower_bound(const Series& query, const Series& row) const {
    const Envelope& envelope = envelope_for(query, row.length, row.length);
    const double* end = query.point(query.length - 1);
    double total = total_outside(row.values, query.values, query.values, 0, channels_);
    if (row.length > 1) total += total_outside(row.point(row.length - 1), end, end, 0, channels_);
    return shrink_ * (total + total_outside(row.values, envelope.low, envelope.high, channels_,
                                            (row.length - 1) * channels_));
  }

  void ask(int64_t q, int64_t first, int64_t count) {
    const Series query(job_.query<double>(q));
    margin_ = (query.length * channels_ + most_values_ + 16) * 0x1p-51;
    // A Euclidean length is at least the sum of the gaps over the root of their number.
    shrink_ = (1 - margin_) / (Squared ? 1 : __builtin_sqrt(channels_));
    if (!job_.wants_all()) draw_envelopes(query);
    int64_t kept = 0;
    for (int64_t i = first; i < first + count; ++i) {
      const Series row(job_.row<double>(i));
      if (job_.stops_after(row.length * channels_)) return;
      Candidate candidate = {i, row.length, 0, 0};
      if (!job_.wants_all()) {
        if ((candidate.guess = candidate.bound = lower_bound(query, row)) > reach(q)) continue;
        if (row.length == query.length)  // The unwarped cost predicts the ranking better.
          candidate.guess =
              total_outside(row.values, query.values, query.values, 0, row.length * channels_);
      }
      candidates_[kept++] = candidate;
    }
    sort_by_length_and_guess(candidates_, kept);
    Candidate group[kMostVecs * kLanes];
    const auto warp_group = vecs_ == 1 ? &Warping::warp_group<1> : &Warping::warp_group<kMostVecs>;
    int size = 0;
    for (int64_t i = 0; i < kept && !job_.stops_after(0); ++i) {
      if (candidates_[i].bound <= reach(q)) group[size++] = candidates_[i];
      if (size == vecs_ * kLanes || (size && i + 1 == kept))
        (this->*warp_group)(q, query, group, std::exchange(size, 0));
    }
  }

  // Lanes past a row's end, and lanes without a row, hold infinity.
  template <int kVecs>
  void fill_lanes(const Series& query, const Candidate* group, int size) {
    constexpr int kGroup = kVecs * kLanes;
    const int64_t longest = group[size - 1].length;
    double* points = reinterpret_cast<double*>(points_);
    for (int lane = 0; lane < kGroup && !job_.stops_after(longest * channels_); ++lane) {
      int64_t j = 0;
      if (lane < size)
        for (const double* row = Series(job_.row<double>(group[lane].row)).values;
             j < group[lane].length * channels_; ++j)
          points[j * kGroup + lane] = row[j];
      for (; j < longest * channels_; ++j) points[j * kGroup + lane] = kInfinity;
    }
    if (job_.wants_all()) return;
    const Envelope& envelope = envelope_for(query, group[0].length, longest);
    Vec rest[kVecs] = {};
    for (int64_t j = longest - 1; j >= 0 && !job_.stops_after(kVecs * channels_); --j) {
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        rests_[j * kVecs + v] = rest[v] * shrink_;
        for (int64_t at = j * channels_; at < (j + 1) * channels_; ++at) {
          const Vec x = points_[at * kVecs + v];
          rest[v] += zero_unless(
              x < kInfinity, cost_outside(x, splat(envelope.low[at]), splat(envelope.high[at])));
        }
      }
    }
  }

  template <int kVecs>
  void warp_group(int64_t q, const Series& query, const Candidate* group, int size) {
    fill_lanes<kVecs>(query, group, size);
    const bool own_bands = group[0].length != group[size - 1].length && radius_ < query.length;
    const auto run = channels_ == 1 ? own_bands ? &Warping::warp<kVecs, true, true>
                                                : &Warping::warp<kVecs, true, false>
                     : own_bands ? &Warping::warp<kVecs, false, true>
                                    : &Warping::warp<kVecs, false, false>;
    double totals[kVecs * kLanes];
    (this->*run)(query, group, size, min(reach(q), 0x1p1023), totals);
    for (int lane = 0; lane < size && !job_.stops_after(0); ++lane) {
      double total = totals[lane], scale = 1;
      // Squares may have underflowed on the way to so small a total. Times 2^1000, none does.
      while (total < (Squared ? 0x1p-900 : 0x1p-450) && (Squared || channels_ > 1) &&
             scale < 0x1p1000) {
        magnification_ = scale *= 0x1p500;
        fill_lanes<1>(query, group + lane, 1);
        warp<1, false, false, true>(query, group + lane, 1, 0x1p200, &total);
      }
      job_.put(q, group[lane].row, (Squared ? __builtin_sqrt(total) : total) / scale);
    }
  }

  template <int kVecs, bool OneChannel, bool Magnified>
  KNNCORE_INLINE Vec cost(const double* u, const Vec* x, Vec first_channel) const {
    const double scale = Magnified ? magnification_ : 1;
    const Vec gap = (u[0] - first_channel) * scale;
    if constexpr (OneChannel) return Squared ? gap * gap : abs(gap);
    Vec sum = gap * gap;
    for (int64_t c = 1; c < channels_; ++c) sum += square((u[c] - x[c * kVecs]) * scale);
    return Squared ? sum : sqrt(sum);
  }

  // Cell i of the current column is at cells[kVecs * i]. Those from `first` to `last` are alive.
  // A total beyond `reach` may come out as infinity.
  template <int kVecs, bool OneChannel, bool OwnBands, bool Magnified = false>
  void warp(const Series& query, const Candidate* group, int size, double reach, double* totals) {
    const int64_t n = query.length, channels = OneChannel ? 1 : channels_;
    const Vec far = splat(kInfinity), most = splat(reach);
    for (int lane = 0; lane < size; ++lane) totals[lane] = kInfinity;
    Vec* __restrict cells = cells_;
    // How far each lane's band reaches from the diagonal.
    Vec behind[kVecs] = {}, ahead[kVecs] = {};
    for (int lane = 0; OwnBands && lane < size; ++lane) {
      behind[lane / kLanes][lane % kLanes] = -radius_ - max<int64_t>(group[lane].length - n, 0);
      ahead[lane / kLanes][lane % kLanes] = radius_ + max<int64_t>(n - group[lane].length, 0);
    }
    int64_t first = 0, last = -1;
    for (int64_t j = 0, done = 0; done < size; ++j) {
      const Vec* x = points_ + j * channels * kVecs;
      const int64_t start = max(first, Band(j, n, group[size - 1].length, radius_).first);
      const int64_t stop = Band(j, n, group[0].length, radius_).last;
      Vec point[kVecs], diagonal[kVecs], above[kVecs];
      KNNCORE_UNROLL
      for (int v = 0; v < kVecs; ++v) {
        point[v] = x[v];
        above[v] = far;
        diagonal[v] = j == 0 ? Vec{} : start > first ? cells[(start - 1) * kVecs + v] : far;
      }
      const auto step = [&](int64_t i, bool has_left) __attribute__((always_inline)) {
        KNNCORE_UNROLL
        for (int v = 0; v < kVecs; ++v) {
          const Vec left = has_left ? cells[i * kVecs + v] : far;
          Vec own =
              cost<kVecs, OneChannel, Magnified>(query.values + i * channels, x + v, point[v]);
          if constexpr (OwnBands)
            own = ((double(i - j) >= behind[v]) & (double(i - j) <= ahead[v])) ? own : far;
          cells[i * kVecs + v] = above[v] = own + min(above[v], min(left, diagonal[v]));
          diagonal[v] = left;
        }
      };
      const auto is_alive = [&](int64_t i) {
        Mask alive = {};
        KNNCORE_UNROLL
        for (int v = 0; v < kVecs; ++v)
          alive |= cells[i * kVecs + v] + rests_[j * kVecs + v] <= most;
        return any_bit(Words(alive));
      };
      int64_t i = start;
      for (; i <= last; ++i) step(i, true);
      for (; i <= stop && (i == last + 1 || is_alive(i - 1)); ++i) step(i, false);
      if (job_.stops_after(2 * (i - start) * channels)) return;
      for (first = start, last = i - 1; first <= last && !is_alive(first);) ++first;
      if (first > last) return;
      while (!is_alive(last)) --last;
      for (; done < size && group[done].length == j + 1; ++done)
        if (last == n - 1) totals[done] = cells[last * kVecs + done / kLanes][done % kLanes];
    }
  }

  Comparison& job_;
  const int vecs_;  // Vectors in a group: just one for a few rows, to save memory.
  const int64_t radius_, channels_, most_values_;
  Candidate* const candidates_;
  Vec* const cells_;
  Vec* const points_;  // Of the group's rows, a value at a time.
  Vec* const rests_;   // Lower bounds on the cost of each row's points after the j-th.
  const Envelope box_, tube_;
  double* const spare_;
  bool has_tube_ = false;
  double margin_ = 0, shrink_ = 1, magnification_ = 1;
};

}  // namespace
}  // namespace knncore
