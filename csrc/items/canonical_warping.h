// Canonical time warping (Zhou and De la Torre, 2009): canonical correlation analysis of the pairs
// on a path, and warping of the projections, in turn. docs/measures.md has the steps.
#pragma once

#include "items/series.h"
#include "items/small_svd.h"

namespace knncore {
namespace {

// One series of a pair. Its statistics are taken over the points that the path lists.
class Side {
 public:
  int64_t* const path;
  Vectors white = {};      // For each point, its coordinates after centring and whitening.
  Vectors projected = {};  // Likewise, along the canonical directions.

  Side(Comparison& comparison, int64_t most_values, int64_t most_channels, int64_t longest_path)
      : path(comparison.take<int64_t>(longest_path)),
        job_(comparison),
        centred_(comparison.take<double>(most_values)),
        covariance_(comparison.take<double>(square(most_channels))),
        axes_(comparison.take<double>(square(most_channels))) {
    white.values = comparison.take<double>(most_values);
    projected.values = comparison.take<double>(most_values);
  }

  void whiten(const Series& series, int64_t steps) {
    const int64_t d = series.channels;
    const Vectors centred = centre(series, steps), covariance = {covariance_, d, d},
                  axes = {axes_, d, d};
    memset(covariance_, 0, d * d * sizeof(double));
    for (int64_t t = 0; t < steps && !job_.stops_after(d * d); ++t)
      for (int64_t a = 0; a < d; ++a)
        for (int64_t b = 0; b < d; ++b)
          covariance[a][b] += centred[path[t]][a] * centred[path[t]][b];
    decompose(covariance, axes, job_);
    const auto variance = [&](int64_t a) {
      return __builtin_sqrt(dot(covariance[a], covariance[a], d)) / steps;
    };
    white.count = series.length;
    white.length = 0;
    while (white.length < d && variance(white.length) > 1e-10 * variance(0)) ++white.length;
    for (int64_t a = 0; a < white.length && !job_.stops_after(series.length * d); ++a) {
      const double deviation = __builtin_sqrt(variance(a));
      for (int64_t i = 0; i < series.length; ++i)
        white[i][a] = dot(centred[i], axes[a], d) / deviation;
    }
  }

  void project(const Vectors& directions, int64_t count) {
    projected.count = white.count;
    projected.length = count;
    for (int64_t i = 0; i < white.count && !job_.stops_after(count * white.length); ++i)
      for (int64_t a = 0; a < count; ++a)
        projected[i][a] = dot(white[i], directions[a], white.length);
  }

 private:
  // Taking the first point away leaves a constant channel exactly 0. The scale keeps squares in
  // range.
  Vectors centre(const Series& series, int64_t steps) {
    const Vectors centred = {centred_, series.length, series.channels};
    double peak = 0;
    for (int64_t c = 0; c < series.channels; ++c) {
      double sum = 0;
      for (int64_t t = 0; t < steps; ++t) sum += series.point(path[t])[c] - series.values[c];
      for (int64_t i = 0; i < series.length; ++i) {
        centred[i][c] = (series.point(i)[c] - series.values[c]) - sum / steps;
        peak = max(peak, __builtin_fabs(centred[i][c]));
      }
    }
    const double scale = unit_scale(peak);
    for (int64_t i = 0; i < series.length * series.channels; ++i) centred_[i] *= scale;
    return centred;
  }

  Comparison& job_;
  double *const centred_, *const covariance_, *const axes_;
};

class CanonicalWarping {
  struct Extent {
    int64_t points = 0, channels = 0;
  };

 public:
  explicit CanonicalWarping(Comparison& comparison)
      : job_(comparison),
        of_queries_(extent(job_.queries.count, [&](int64_t i) { return job_.query<double>(i); })),
        of_rows_(extent(job_.rows.count, [&](int64_t i) { return job_.row<double>(i); })),
        u_(job_, Comparison::longest(job_.queries), of_queries_.channels,
           of_queries_.points + of_rows_.points),
        v_(job_, Comparison::longest(job_.rows), of_rows_.channels,
           of_queries_.points + of_rows_.points),
        left_(job_.take<double>(of_queries_.channels * of_rows_.channels)),
        right_(job_.take<double>(of_queries_.channels * of_rows_.channels)),
        cells_(job_.take<double>(of_queries_.points)),
        moves_(job_.take<uint8_t>(of_queries_.points * of_rows_.points)) {}

  void run() {
    for (int64_t q = 0; q < job_.queries.count; ++q)
      for (int64_t i = 0; i < job_.rows.count && !job_.stops_after(100); ++i)
        job_.put(q, i, distance(job_.query<double>(q), job_.row<double>(i)));
  }

 private:
  enum Move : uint8_t { BOTH, IN_QUERY, IN_ROW };

  template <class ItemAt>
  static Extent extent(int64_t count, ItemAt item_at) {
    Extent most;
    for (int64_t i = 0; i < count; ++i) {
      const Series series(item_at(i));
      most = {max(most.points, series.length), max(most.channels, series.channels)};
    }
    return most;
  }

  double distance(Span<double> query, Span<double> row) {
    if (query.length == row.length && !memcmp(query.values, row.values, 8 * row.length)) return 0;
    const Series u(query), v(row);
    // Paths are listed from the last pair to the first.
    steps_ = max(u.length, v.length);
    for (int64_t t = 0; t < steps_; ++t) {
      u_.path[steps_ - 1 - t] = t * u.length / steps_;
      v_.path[steps_ - 1 - t] = t * v.length / steps_;
    }
    double least = kInfinity;
    for (double rounds = job_.params.constants[2]; rounds > 0; --rounds) {
      u_.whiten(u, steps_);
      v_.whiten(v, steps_);
      if (!u_.white.length || !v_.white.length)
        return u_.white.length == v_.white.length ? 0 : least;
      u_.white.length >= v_.white.length ? correlate(u_, v_) : correlate(v_, u_);
      least = min(least, warp(u_.projected, v_.projected));
      if (job_.stops_after(0) || !take_new_path(u.length, v.length)) break;
    }
    return least;
  }

  void correlate(Side& wide, Side& narrow) {
    const int64_t rank = narrow.white.length;
    const Vectors left = {left_, rank, wide.white.length}, right = {right_, rank, rank};
    memset(left_, 0, rank * left.length * sizeof(double));
    for (int64_t t = 0; t < steps_ && !job_.stops_after(rank * left.length); ++t)
      for (int64_t a = 0; a < rank; ++a) {
        const double weight = narrow.white[narrow.path[t]][a] / steps_;
        for (int64_t b = 0; b < left.length; ++b)
          left[a][b] += weight * wide.white[wide.path[t]][b];
      }
    decompose(left, right, job_);
    make_orthonormal(left, job_);
    const int64_t kept = min<double>(rank, job_.params.constants[1]);
    wide.project(left, kept);
    narrow.project(right, kept);
  }

  double warp(const Vectors& u, const Vectors& v) {
    const int64_t n = u.count;
    for (int64_t i = 0; i < n; ++i) cells_[i] = kInfinity;
    int64_t last_first = 0;
    for (int64_t j = 0; j < v.count; ++j) {
      const Band band(j, n, v.count, radius_of(job_.params));
      double above = kInfinity;
      double diagonal = j == 0 ? 0 : band.first > last_first ? cells_[band.first - 1] : kInfinity;
      for (int64_t i = band.first; i <= band.last; ++i) {
        double cost = 0;
        for (int64_t c = 0; c < u.length; ++c) cost += square(u[i][c] - v[j][c]);
        const double left = cells_[i], best = min(diagonal, min(left, above));
        moves_[j * n + i] = best == diagonal ? BOTH : best == above ? IN_QUERY : IN_ROW;
        cells_[i] = above = cost + best;
        diagonal = left;
      }
      last_first = band.first;
      if (job_.stops_after((band.last - band.first) * (u.length + 2))) break;
    }
    return __builtin_sqrt(cells_[n - 1]);
  }

  // Traces the best path back, and returns whether it differs from the previous one.
  bool take_new_path(int64_t n, int64_t m) {
    bool differs = false;
    int64_t t = 0;
    for (int64_t i = n - 1, j = m - 1; i >= 0 && j >= 0; ++t) {
      differs |= t >= steps_ || u_.path[t] != i || v_.path[t] != j;
      u_.path[t] = i, v_.path[t] = j;
      const uint8_t move = moves_[j * n + i];
      i -= move != IN_ROW, j -= move != IN_QUERY;
    }
    return std::exchange(steps_, t) != t || differs;
  }

  Comparison& job_;
  const Extent of_queries_, of_rows_;
  Side u_, v_;
  double *const left_, *const right_, *const cells_;
  uint8_t* const moves_;  // How the best path comes to each cell.
  int64_t steps_ = 0;
};

}  // namespace
}  // namespace knncore
