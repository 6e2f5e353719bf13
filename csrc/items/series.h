// A time series as it is stored: the number of channels, and then the points one after another.
#pragma once

#include "items/comparison.h"

namespace knncore {
namespace {

struct Series {
  const double* values;
  int64_t channels;
  int64_t length;

  explicit Series(Span<double> item)
      : values(item.values + 1),
        channels(item[0]),
        length(channels == 1 ? item.length - 1 : (item.length - 1) / channels) {}
  const double* point(int64_t i) const { return values + i * channels; }
};

// The points of a series of length n that point j of a series of length m may be paired with, from
// `first` to `last` inclusive.
struct Band {
  int64_t first, last;

  Band(int64_t j, int64_t n, int64_t m, int64_t radius)
      : first(max<int64_t>(j - radius - max<int64_t>(m - n, 0), 0)),
        last(min(j + radius + max<int64_t>(n - m, 0), n - 1)) {}
};

inline int64_t radius_of(const Params& params) { return int64_t(min(params.constants[0], 0x1p60)); }

}  // namespace
}  // namespace knncore
