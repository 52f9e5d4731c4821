// What this processor and its operating system can run. Compiled for the baseline only.
//
// __builtin_cpu_supports would need a library that Clang does not link on Windows.
#pragma once

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace softmargin {

#ifdef __x86_64__
struct CpuidLeaf {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  explicit CpuidLeaf(unsigned number) { __get_cpuid_count(number, 0, &eax, &ebx, &ecx, &edx); }
};

inline bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// A bit for each group of registers that the system keeps when it switches threads.
inline unsigned saved_registers() {
  unsigned groups = 0;
  if (CpuidLeaf(1).ecx & bit_OSXSAVE) __asm__ volatile("xgetbv" : "=a"(groups) : "c"(0) : "edx");
  return groups;
}

inline bool has_avx2() {
  constexpr unsigned kXmmAndYmm = 0x06;
  return has_all(saved_registers(), kXmmAndYmm) &&
         has_all(CpuidLeaf(1).ecx, bit_FMA | bit_POPCNT) && has_all(CpuidLeaf(7).ebx, bit_AVX2);
}

inline bool has_avx512() {
  constexpr unsigned kMasksAndZmm = 0xE0;
  return has_avx2() && has_all(saved_registers(), kMasksAndZmm) &&
         has_all(CpuidLeaf(7).ebx, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW);
}
#else
inline bool has_avx2() { return false; }
inline bool has_avx512() { return false; }
#endif

}  // namespace softmargin
