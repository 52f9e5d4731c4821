#pragma once

#include "base/pack.hpp"

namespace softmargin {

// The position of the first of the largest values, found without a branch to mispredict.
inline size_t argmax(const double* values, size_t count) {
  constexpr int kWidest = 4 * kPerRegister<double>;
  const double last = count - 1;
  double top = values[0], first = last;
  for_each_span<kWidest>(count, [&]<int N>(size_t k) SOFTMARGIN_INLINE {
    top = std::max(top, Pack<double, N>::load(values + k).largest());
  });
  for_each_span<kWidest>(count, [&]<int N>(size_t k) SOFTMARGIN_INLINE {
    using Span = Pack<double, N>;
    const Span places = if_equal(Span::load(values + k), top, Span::counting(k), last);
    first = std::min(first, places.smallest());
  });
  return static_cast<size_t>(first);
}

}  // namespace softmargin
