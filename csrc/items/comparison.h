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

  Comparison(const Params* of_measure, const Rows* asking, const Rows* stored, const Outlet* to)
      : params(*of_measure), queries(*asking), rows(*stored), outlet_(*to) {}
  Comparison(const Comparison&) = delete;
  ~Comparison() {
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

  static int64_t total_length(const Rows& of) {
    int64_t total = 0;
    for (int64_t i = 0; i < of.count; ++i) total += item<char>(of, i).length;
    return total;
  }
  static int64_t longest(const Rows& of) {
    int64_t most = 0;
    for (int64_t i = 0; i < of.count; ++i) most = max(most, item<char>(of, i).length);
    return most;
  }

  bool wants_all() const { return outlet_.matrix; }
  double limit(int64_t query) const {
    return outlet_.matrix ? kInfinity : outlet_.limits[query * outlet_.stride];
  }

  // A value beyond the limit may be any that is beyond it.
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
    for (unsigned lanes = not_above(values * params.sign, splat(limit(query))); lanes;
         lanes &= lanes - 1)
      if (const int i = __builtin_ctz(lanes); i < count) put(query, row + i, values[i]);
  }

  // Counts `work`, in steps of about a nanosecond. Once it says to stop, no key matters any more.
  bool stops_after(int64_t work) {
    if ((unchecked_ += work) > 1 << 19) {
      unchecked_ = 0;
      stopped_ = outlet_.stopped(outlet_.worker);
    }
    return stopped_;
  }

  // Zeros that last as long as the comparison. Take all that is needed, then ask `lacks_memory`
  // once.
  template <class T>
  T* take(int64_t count) {
    void* allocation = calloc(count * sizeof(T) + 64 + sizeof(void*), 1);
    if (!allocation) {
      lacks_memory_ = true;
      return nullptr;
    }
    *static_cast<void**>(allocation) = last_;
    last_ = allocation;
    return reinterpret_cast<T*>(
        round_up(reinterpret_cast<intptr_t>(allocation) + sizeof(void*), 64));
  }
  bool lacks_memory() const { return lacks_memory_; }

 private:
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

// A `Compare` from a class that takes its scratch when it is made, and does its work in `run`.
template <class Kernel>
int64_t compare(const Params* params, const Rows* queries, const Rows* rows, const Outlet* outlet) {
  Comparison comparison(params, queries, rows, outlet);
  Kernel kernel(comparison);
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
