// What every kernel for items needs: the items, a place for keys, scratch memory, and Ctrl-C.
#pragma once

#include <stdlib.h>

#include "distances/measure.h"
#include "simd/rows.h"

namespace knncore {
namespace {

constexpr int64_t kNoMemory = -1;

template <class T>
struct Span {
  const T* values;
  int64_t length;
  T operator[](int64_t i) const { return values[i]; }
};

class Comparison {
 public:
  const Params params;
  const Rows queries;
  const Rows rows;

  KNNCORE_NOINLINE Comparison(const Params* of_measure, const Rows* asking, const Rows* stored,
                              const Outlet* to)
      : params(*of_measure), queries(*asking), rows(*stored), outlet_(*to) {}
  Comparison(const Comparison&) = delete;
  KNNCORE_NOINLINE ~Comparison() {
    while (void* allocation = last_) {
      last_ = *static_cast<void**>(allocation);
      free(allocation);
    }
  }

  template <class T>
  Span<T> query(int64_t i) const {
    return item<T>(queries, i);
  }
  template <class T>
  Span<T> row(int64_t i) const {
    return item<T>(rows, i);
  }

  static KNNCORE_NOINLINE int64_t total_length(const Rows& of) {
    int64_t total = 0;
    for (int64_t i = 0; i < of.count; ++i) total += item<char>(of, i).length;
    return total;
  }
  static KNNCORE_NOINLINE int64_t longest(const Rows& of) {
    int64_t most = 0;
    for (int64_t i = 0; i < of.count; ++i) most = max(most, item<char>(of, i).length);
    return most;
  }

  bool wants_all() const { return outlet_.matrix; }
  double limit(int64_t query) const {
    return outlet_.matrix ? kInfinity : outlet_.limits[query * outlet_.stride];
  }

  // If the true value is beyond the limit, any other value beyond it will do.
  KNNCORE_INLINE void put(int64_t query, int64_t row, double value) const {
    const double key = value * params.sign;
    if (outlet_.matrix)
      outlet_.matrix[query * outlet_.stride + row] = key;
    else if (key <= limit(query))
      outlet_.offer(outlet_.context, query, row, key);
  }

  // For kLanes rows in a run, of which `count` exist.
  KNNCORE_INLINE void put(int64_t query, int64_t row, Vec values, int64_t count) const {
    if (outlet_.matrix && count >= kLanes)
      return write(outlet_.matrix + query * outlet_.stride + row, values * params.sign);
    if (const unsigned lanes = not_above(values * params.sign, splat(limit(query))))
      put_lanes(query, row, values, count, lanes);
  }

  // Counts `work`, in units of about a nanosecond. After it returns true, all keys are discarded.
  bool stops_after(int64_t work) {
    if ((unchecked_ += work) > 1 << 19) {
      unchecked_ = 0;
      stopped_ = outlet_.stopped(outlet_.worker);
    }
    return stopped_;
  }

  // Allocates zeroed memory that lasts as long as the comparison. Take all that is needed, then
  // check `lacks_memory` once.
  template <class T>
  T* take(int64_t count) {
    return static_cast<T*>(take_bytes(count * sizeof(T)));
  }
  bool lacks_memory() const { return lacks_memory_; }

 private:
  KNNCORE_NOINLINE void put_lanes(int64_t query, int64_t row, Vec values, int64_t count,
                                  unsigned lanes) const {
    for (; lanes; lanes &= lanes - 1)
      if (const int i = __builtin_ctz(lanes); i < count) put(query, row + i, values[i]);
  }

  KNNCORE_NOINLINE void* take_bytes(int64_t size) {
    void* allocation = calloc(size + 64 + sizeof(void*), 1);
    if (!allocation) {
      lacks_memory_ = true;
      return nullptr;
    }
    *static_cast<void**>(allocation) = last_;
    last_ = allocation;
    return reinterpret_cast<void*>(
        round_up(reinterpret_cast<intptr_t>(allocation) + sizeof(void*), 64));
  }

  template <class T>
  static Span<T> item(const Rows& of, int64_t i) {
    const int64_t* ends = of.offsets + (of.picks ? of.picks[of.first + i] : of.first + i);
    return {static_cast<const T*>(of.values) + ends[0], ends[1] - ends[0]};
  }

  const Outlet outlet_;
  void* last_ = nullptr;  // Each allocation starts with a pointer to the one before.
  int64_t unchecked_ = 0;
  bool stopped_ = false;
  bool lacks_memory_ = false;
};

// Makes a `Compare` from a class that allocates in its constructor and does its work in `run`.
template <class Kernel, auto... Arguments>
int64_t compare(const Params* params, const Rows* queries, const Rows* rows, const Outlet* outlet) {
  Comparison comparison(params, queries, rows, outlet);
  Kernel kernel(comparison, Arguments...);
  if (comparison.lacks_memory()) return kNoMemory;
  int64_t done = rows->count;
  if constexpr (std::is_void_v<decltype(kernel.run())>)
    kernel.run();
  else
    done = kernel.run();
  return comparison.lacks_memory() ? kNoMemory : done;
}

}  // namespace
}  // namespace knncore
