// Which tables this CPU can run. Compiled for the baseline, since it runs before anything is known.
#include "kernels.h"

#if defined(_WIN32) && !defined(__clang__)
#error "Build with Clang. GCC for Windows misaligns AVX values on the stack."
#endif

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace knncore {

extern const KernelTable generic_table, avx2_table, avx512_table, avx512_vnni_table;
extern const KernelTable neon_table, neon_dot_table;

const KernelTable* supported_table(int index) {
  if (index == 0) return &generic_table;
#ifdef __x86_64__
  unsigned a, b, features = 0, d;
  __get_cpuid(1, &a, &b, &features, &d);  // Older compilers' builtin does not know F16C.
  // The builtin also checks that the operating system saves the wide registers.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("popcnt") &&
                    features & bit_F16C;
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  if (index == 1 && avx2) return &avx2_table;
  if (index == 2 && avx512)
    return __builtin_cpu_supports("avx512vnni") ? &avx512_vnni_table : &avx512_table;
#elif defined(__aarch64__)
#ifdef __linux__
  const bool dot_product = getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif defined(__ARM_FEATURE_DOTPROD)  // As on all of Apple's.
  const bool dot_product = true;
#else
  const bool dot_product = false;
#endif
  if (index == 1) return dot_product ? &neon_dot_table : &neon_table;
#endif
  return nullptr;
}

const char* compiler_name() {
#ifdef __clang__
  return "Clang " __clang_version__;
#else
  return "GCC " __VERSION__;
#endif
}

}  // namespace knncore
