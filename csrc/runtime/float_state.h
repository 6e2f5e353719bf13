// The floating-point state that every result and every proof assumes: rounding to nearest,
// subnormal numbers kept, and no traps. A host may have set another, as PyTorch does to flush to
// zero.
#pragma once

#include <fenv.h>
#include <stdint.h>
#ifdef _WIN32
#include <xmmintrin.h>
#endif

namespace knncore {

// Puts back, as it goes out of scope, the state that `enter` found.
#ifdef _WIN32
// Windows computes with SSE alone, and its x87 default is not that of MinGW's <fenv.h>.
class DefaultFloatState {
 public:
  void enter() {
    found_ = _mm_getcsr();
    if (!is_default(found_)) _mm_setcsr(kDefault);
  }
  ~DefaultFloatState() {
    if (!is_default(found_) || !is_default(_mm_getcsr())) _mm_setcsr(found_);
  }

 private:
  static constexpr uint32_t kDefault = 0x1F80;
  static bool is_default(uint32_t sse) { return (sse & ~0x3Fu) == kDefault; }
  uint32_t found_ = kDefault;
};
#else
class DefaultFloatState {
 public:
  void enter() {
    if ((was_default_ = is_default())) return;
    fegetenv(&found_);
    fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatState() {
    if (!was_default_ || !is_default()) fesetenv(was_default_ ? FE_DFL_ENV : &found_);
  }

 private:
  // Reading the control registers takes a few cycles, and <fenv.h> takes hundreds.
  static bool is_default() {
#if defined(__x86_64__)
    uint32_t sse;
    uint16_t x87;
    asm volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
    return (sse & ~0x3Fu) == 0x1F80 && x87 == 0x37F;  // The low six bits only record exceptions.
#elif defined(__aarch64__)
    uint64_t control;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
  }

  bool was_default_ = true;
  fenv_t found_;
};
#endif

}  // namespace knncore
