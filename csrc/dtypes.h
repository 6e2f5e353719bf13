// The storage types: those of the numbers that kernels read where they lie. Every dispatch on them
// goes through `with_type`, and a switch here that misses one does not compile.
#pragma once

#include <stdint.h>

#pragma GCC diagnostic error "-Wswitch"

namespace knncore {

// OPAQUE comes last. It is for items that only their own kernel can read, such as strings.
enum Dtype { FLOAT64, FLOAT32, UINT8, OPAQUE };

namespace {

// Calls `body` with `values` as a pointer to their own type.
template <class Body>
inline __attribute__((always_inline)) auto with_type(const void* values, Dtype dtype, Body body) {
  switch (dtype) {
    case FLOAT64:
      return body(static_cast<const double*>(values));
    case FLOAT32:
      return body(static_cast<const float*>(values));
    case UINT8:
      return body(static_cast<const uint8_t*>(values));
    case OPAQUE:
      break;
  }
  __builtin_trap();
}

// NumPy's name for it, which files hold too.
inline const char* name_of(Dtype dtype) {
  switch (dtype) {
    case FLOAT64:
      return "float64";
    case FLOAT32:
      return "float32";
    case UINT8:
      return "uint8";
    case OPAQUE:
      break;
  }
  return nullptr;
}

inline int64_t size_of(Dtype dtype) {
  return with_type(nullptr, dtype, [](auto* values) { return sizeof *values; });
}

inline double widened_value(const void* start, Dtype dtype, int64_t i) {
  return with_type(start, dtype, [=](auto* values) { return double(values[i]); });
}

}  // namespace
}  // namespace knncore
