// Elementary functions on packs, accurate to about one unit of rounding.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <numbers>

#include "base/pack.hpp"

namespace softmargin {

// The least exponent for which 2^x, times a dual variable, is still a normal number.
template <class Real>
inline constexpr Real kMinExponent = std::numeric_limits<Real>::min_exponent * 3 / 4;

// 2^x = 2^n · 2^f for the nearest integer n, with a Taylor series for 2^f.
// x must lie between kMinExponent and its negative.
template <class Real, int N>
SOFTMARGIN_INLINE inline Pack<Real, N> exp2(const Pack<Real, N>& x) {
  using Reals = Pack<Real, N>;
  using Integer = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;
  using Bits = typename Pack<Integer, N>::Register;
  constexpr int kFractionBits = std::numeric_limits<Real>::digits - 1;
  constexpr int kDegree = sizeof(Real) == 4 ? 6 : 12;
  constexpr auto kSeries = [] {
    std::array<Real, kDegree + 1> series{};
    double term = 1;
    for (int k = 0; k <= kDegree; term *= std::numbers::ln2 / ++k) series[k] = term;
    return series;
  }();

  // Adding this rounds to an integer, and leaves it in the low bits.
  constexpr Real kRounder = Integer{3} << (kFractionBits - 1);
  const Reals rounded = x + kRounder, fraction = x - (rounded - kRounder);
  Reals power = kSeries[kDegree];
#pragma GCC unroll 12
  for (int k = kDegree - 1; k >= 0; --k) power = power * fraction + kSeries[k];
  return Reals::map(
      [](auto p, auto n) {
        const Bits exponent = std::bit_cast<Bits>(n) << kFractionBits;
        return std::bit_cast<decltype(p)>(std::bit_cast<Bits>(p) + exponent);
      },
      power, rounded);
}

// Its error is absolute, not relative.
template <class Real, int N>
SOFTMARGIN_INLINE inline Pack<Real, N> tanh(const Pack<Real, N>& x) {
  using Reals = Pack<Real, N>;
  const Reals exponent = 2 * std::numbers::log2e_v<Real> * x;
  const Reals power = exp2(min(max(exponent, Reals(-60)), Reals(60)));
  return (power - 1) / (power + 1);
}

template <class Real, int N>
SOFTMARGIN_INLINE inline Pack<Real, N> pow(Pack<Real, N> base, int exponent) {
  Pack<Real, N> result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2) result *= base;
    base *= base;
  }
  return result;
}

}  // namespace softmargin
