// Vector arithmetic, written once for every instruction set.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#ifndef SOFTMARGIN_INLINE
#define SOFTMARGIN_INLINE __attribute__((always_inline))
#endif

namespace softmargin {

#if defined(__AVX512F__)
inline constexpr int kRegisterBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
inline constexpr int kRegisterBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
inline constexpr int kRegisterBytes = 16, kRegisters = 32;
#else
inline constexpr int kRegisterBytes = 16, kRegisters = 16;
#endif

inline constexpr int kLineBytes = 64;
template <class T>
inline constexpr int kPerLine = kLineBytes / sizeof(T);
template <class T>
inline constexpr int kPerRegister = kRegisterBytes / sizeof(T);

constexpr size_t ceil_div(size_t count, size_t unit) { return (count + unit - 1) / unit; }
constexpr size_t round_up(size_t count, size_t unit) { return ceil_div(count, unit) * unit; }

template <class T, int N>
struct RegisterOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T>
struct RegisterOf<T, 1> {
  using type = T;
};

// Vector types have no operator for this, and folding a register by halves is slow.
template <class Register>
SOFTMARGIN_INLINE inline bool has_set_bit(Register value) {
#ifdef __AVX512F__
  if constexpr (sizeof value == 64) return _mm512_test_epi32_mask(__m512i(value), __m512i(value));
#endif
#ifdef __AVX2__
  if constexpr (sizeof value == 32) return !_mm256_testz_si256(__m256i(value), __m256i(value));
#endif
  uint64_t words[ceil_div(sizeof value, 8)] = {}, all = 0;
  std::memcpy(words, &value, sizeof value);
  for (const uint64_t word : words) all |= word;
  return all != 0;
}

// N numbers in as many registers as they need. Compilers turn comparisons on a vector
// type wider than the hardware's into scalar code, so the splitting is done here.
template <class T, int N>
struct Pack {
  static constexpr int kSize = N;
  static constexpr int kStep = std::min(N, kPerRegister<T>);
  static constexpr int kParts = N / kStep;
  using Register = typename RegisterOf<T, kStep>::type;

  Register parts[kParts];

  Pack() = default;
  SOFTMARGIN_INLINE Pack(T value) {
    for (int p = 0; p < kParts; ++p) parts[p] = value - Register{};
  }

  template <class From>
  SOFTMARGIN_INLINE static Pack load(const From* source) {
    Pack result;
    for (int p = 0; p < kParts; ++p) {
      typename RegisterOf<From, kStep>::type raw;
      std::memcpy(&raw, source + p * kStep, sizeof raw);
      if constexpr (kStep == 1) {
        result.parts[p] = static_cast<T>(raw);
      } else {
        result.parts[p] = __builtin_convertvector(raw, Register);
      }
    }
    return result;
  }

  SOFTMARGIN_INLINE void store(T* target) const {
    for (int p = 0; p < kParts; ++p) {
      const Register part = parts[p];
      std::memcpy(target + p * kStep, &part, sizeof part);
    }
  }

  SOFTMARGIN_INLINE void add_to(T* target) const { (load(target) + *this).store(target); }

  template <class To>
  SOFTMARGIN_INLINE Pack<To, N> as() const {
    T values[N];
    store(values);
    return Pack<To, N>::load(values);
  }

  T operator[](int lane) const {
    T values[N];
    store(values);
    return values[lane];
  }

  void set(int lane, T value) {
    T values[N];
    store(values);
    values[lane] = value;
    *this = load(values);
  }

  // first, first + 1, ...
  SOFTMARGIN_INLINE static Pack counting(T first) {
    T values[N];
    for (int lane = 0; lane < N; ++lane) values[lane] = static_cast<T>(lane);
    return load(values) + first;
  }

  template <class F, class... Packs>
  SOFTMARGIN_INLINE static Pack map(F f, const Packs&... packs) {
    Pack result;
    for (int p = 0; p < kParts; ++p) result.parts[p] = f(packs.parts[p]...);
    return result;
  }

#define SOFTMARGIN_OPERATOR(op)                                             \
  SOFTMARGIN_INLINE friend Pack operator op(const Pack& a, const Pack& b) { \
    return map([](Register x, Register y) { return x op y; }, a, b);        \
  }                                                                         \
  SOFTMARGIN_INLINE Pack& operator op## = (const Pack& other) { return *this = *this op other; }
  SOFTMARGIN_OPERATOR(+)
  SOFTMARGIN_OPERATOR(-)
  SOFTMARGIN_OPERATOR(*)
  SOFTMARGIN_OPERATOR(/)
#undef SOFTMARGIN_OPERATOR

  SOFTMARGIN_INLINE friend Pack operator-(const Pack& a) { return T{0} - a; }
  SOFTMARGIN_INLINE friend Pack min(const Pack& a, const Pack& b) { return if_less(a, b, a, b); }
  SOFTMARGIN_INLINE friend Pack max(const Pack& a, const Pack& b) { return if_less(b, a, a, b); }
  SOFTMARGIN_INLINE friend Pack abs(const Pack& a) { return max(a, -a); }

  SOFTMARGIN_INLINE friend Pack if_less(const Pack& a, const Pack& b, const Pack& then,
                                        const Pack& otherwise) {
    return map([](auto x, auto y, auto t, auto o) { return x < y ? t : o; }, a, b, then, otherwise);
  }

  SOFTMARGIN_INLINE friend Pack if_equal(const Pack& a, const Pack& b, const Pack& then,
                                         const Pack& otherwise) {
    return map([](auto x, auto y, auto t, auto o) { return x == y ? t : o; }, a, b, then,
               otherwise);
  }

  template <class F>
  SOFTMARGIN_INLINE T fold(F combine) const {
    if constexpr (N == 1) {
      return parts[0];
    } else if constexpr (kParts > 1) {
      Pack<T, kStep> total, part;
      total.parts[0] = parts[0];
      for (int p = 1; p < kParts; ++p) {
        part.parts[0] = parts[p];
        total = combine(total, part);
      }
      return total.fold(combine);
    } else {
      using Half = Pack<T, N / 2>;
      T values[N];
      store(values);
      return combine(Half::load(values), Half::load(values + N / 2)).fold(combine);
    }
  }

  SOFTMARGIN_INLINE T sum() const {
    return fold([](auto a, auto b) { return a + b; });
  }
  SOFTMARGIN_INLINE T largest() const {
    return fold([](auto a, auto b) { return max(a, b); });
  }
  SOFTMARGIN_INLINE T smallest() const {
    return fold([](auto a, auto b) { return min(a, b); });
  }

  // Whether a lane passes the test, which must be one comparison.
  template <class Test>
  SOFTMARGIN_INLINE bool any(Test test) const {
    auto passed = test(parts[0]);
    for (int p = 1; p < kParts; ++p) passed |= test(parts[p]);
    return has_set_bit(passed);
  }
  SOFTMARGIN_INLINE bool any_nonzero() const {
    return any([](Register x) { return x != 0; });
  }
  SOFTMARGIN_INLINE bool all_positive() const {
    return !any([](Register x) { return x <= 0; });
  }
};

// One full register.
template <class T>
using Vector = Pack<T, kPerRegister<T>>;

// Covers [0, count) with calls f<N>(start), N halving from Widest to Narrowest, which
// must divide count.
template <int Widest, int Narrowest = 1, class F>
SOFTMARGIN_INLINE inline void for_each_span(size_t count, F&& f, size_t start = 0) {
  for (; start + Widest <= count; start += Widest) f.template operator()<Widest>(start);
  if constexpr (Widest > Narrowest) for_each_span<Widest / 2, Narrowest>(count, f, start);
}

}  // namespace softmargin
