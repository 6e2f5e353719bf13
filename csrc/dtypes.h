// The storage types: those of the numbers that kernels read where they lie. Every dispatch on them
// goes through `with_type`, and a switch here that misses one does not compile.
#pragma once

#include <stdint.h>
#include <string.h>

#ifdef __F16C__
#include <immintrin.h>
#endif

#pragma GCC diagnostic error "-Wswitch"

namespace knncore {

// OPAQUE comes last. It is for items that only their own kernel can read, such as strings.
enum Dtype { FLOAT64, FLOAT32, UINT8, FLOAT16, BFLOAT16, INT8, OPAQUE };

namespace {

inline float float_of_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

struct Float16 {
  uint16_t bits;
  operator double() const {
#ifdef __F16C__
    return _cvtsh_ss(bits);
#else
    const uint32_t size = bits & 0x7FFF, exponent = size < 0x7C00 ? 127 - 15 : 255 - 31;
    const float value =
        size < 0x400 ? float(size) * 0x1p-24f : float_of_bits((size << 13) + (exponent << 23));
    return bits >> 15 ? -value : value;
#endif
  }
};

// The upper half of a float32.
struct BFloat16 {
  uint16_t bits;
  operator double() const { return float_of_bits(uint32_t(bits) << 16); }
};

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
    case FLOAT16:
      return body(static_cast<const Float16*>(values));
    case BFLOAT16:
      return body(static_cast<const BFloat16*>(values));
    case INT8:
      return body(static_cast<const int8_t*>(values));
    case OPAQUE:
      break;
  }
  __builtin_trap();
}

// The name that users and files know it by.
inline const char* name_of(Dtype dtype) {
  switch (dtype) {
    case FLOAT64:
      return "float64";
    case FLOAT32:
      return "float32";
    case UINT8:
      return "uint8";
    case FLOAT16:
      return "float16";
    case BFLOAT16:
      return "bfloat16";
    case INT8:
      return "int8";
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
